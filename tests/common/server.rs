//! A database server that a test may crash.

#![allow(dead_code, reason = "each test program uses a part")]

use std::{
    io,
    process::{Command, Output},
};

use tempfile::TempDir;

use crate::databases::{Kind, Scratch};

/// A server of one test's own, which is stopped and deleted with this.
pub struct Server {
    kind: Kind,
    pub url: String,
    folder: TempDir,
}

impl Server {
    pub fn new(kind: Kind) -> Self {
        Self::in_folder(kind, TempDir::new().unwrap())
    }

    pub fn in_folder(kind: Kind, folder: TempDir) -> Self {
        let mut server = Self { kind, url: String::new(), folder };
        server.url = server.must("up");
        server
    }

    pub fn scratch(&self) -> Scratch {
        let mut scratch = Scratch::new(self.kind);
        scratch.url = self.url.clone();
        scratch
    }

    pub fn crash(&self) {
        self.must("down");
    }

    pub fn restart(&self) {
        assert_eq!(self.must("up"), self.url);
    }

    fn must(&self, verb: &str) -> String {
        let output = self.script(verb).unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn script(&self, verb: &str) -> io::Result<Output> {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/servers");
        let kind = format!("{:?}", self.kind).to_lowercase();
        Command::new(script).args([verb, &kind]).arg(self.folder.path()).output()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.script("down");
    }
}
