//! A throwaway database.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    process::{Command, Stdio},
};

use anyhow::{Result, ensure};
use tempfile::TempDir;

pub const DATABASES: [&str; 4] = ["SQLite", "PostgreSQL", "MariaDB", "MySQL"];

pub struct DatabaseServer {
    kind: String,
    folder: TempDir,
}

impl DatabaseServer {
    pub fn new(name: &str) -> Result<Self> {
        let folder = TempDir::new()?;
        // Under root the server runs as another user.
        fs::set_permissions(&folder, Permissions::from_mode(0o755))?;
        Ok(Self { kind: name.to_lowercase().replace("postgresql", "postgres"), folder })
    }

    /// Gives its URL, without TLS, which beanstalkd does not have either.
    pub fn up(&self) -> Result<String> {
        let no_tls = match &*self.kind {
            "sqlite" => return Ok(format!("sqlite://{}/jobs.db", self.folder.path().display())),
            "postgres" => "sslmode=disable",
            _ => "ssl-mode=disabled",
        };
        Ok(format!("{}?{no_tls}", self.script("up")?.trim()))
    }

    fn script(&self, verb: &str) -> Result<String> {
        let mut command = Command::new("scripts/servers");
        command.args([verb, &self.kind]).arg(self.folder.path()).stderr(Stdio::inherit());
        let output = command.output()?;
        ensure!(output.status.success(), "scripts/servers {verb} {} failed", self.kind);
        Ok(String::from_utf8(output.stdout)?)
    }
}

impl Drop for DatabaseServer {
    fn drop(&mut self) {
        if self.kind != "sqlite" {
            _ = self.script("down");
        }
    }
}
