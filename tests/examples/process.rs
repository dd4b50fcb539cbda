//! A program that a test runs in the background.

use std::{
    fs::{self, File},
    net::SocketAddr,
    process::{Child, Command},
};

use tempfile::TempDir;

use crate::signals::{terminate, wait_for};

/// Runs in a folder of its own, and prints to files there. It does not outlive a test that fails.
pub struct Process {
    child: Child,
    pub folder: TempDir,
}

impl Process {
    pub fn start(mut command: Command) -> Self {
        let folder = TempDir::new().unwrap();
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|name| File::create(folder.path().join(name)).unwrap());
        if command.get_envs().all(|(name, _)| name != "PORT") {
            command.env("PORT", "0");
        }
        command.current_dir(&folder).stdout(stdout).stderr(stderr);
        Self {
            child: command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")),
            folder,
        }
    }

    pub fn output(&self) -> String {
        fs::read_to_string(self.folder.path().join("stdout")).unwrap()
    }

    pub fn address(&self) -> SocketAddr {
        wait_for("the address", || {
            let output = self.output();
            let address = output.split_once("listening on ")?.1.split_once('\n')?.0;
            address.trim_start_matches("http://").parse().ok()
        })
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        assert_eq!(self.child.wait().unwrap().code(), None, "it had ended by itself");
    }

    /// As Ctrl-C does.
    #[cfg(feature = "dashboard")]
    pub fn interrupt(&mut self) {
        crate::signals::stop(&mut self.child, "INT");
    }

    pub fn terminate(&mut self) {
        terminate(&mut self.child);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        // Shown only if the test fails.
        eprint!("{}", fs::read_to_string(self.folder.path().join("stderr")).unwrap_or_default());
    }
}
