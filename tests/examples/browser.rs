//! A headless Chromium, driven through WebDriver. `scripts/test` installs it.

use std::{fs, net::SocketAddr, os::unix::fs::MetadataExt, path::PathBuf, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{http::send, process::Process, signals::wait_for};

pub struct Browser {
    address: SocketAddr,
    session: String,
    _driver: Process,
    folder: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("TMPDIR", folder.path());
        let driver = Process::start(command);
        let port = wait_for("ChromeDriver's port", || {
            driver.output().split_once("successfully on port ")?.1.split_once('.')?.0.parse().ok()
        });

        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            // So that it reaches nothing but the example.
            "--disable-background-networking",
            "--disable-component-update",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        if fs::metadata(&folder).unwrap().uid() == 0 {
            args.push("--no-sandbox"); // It does not start as root otherwise.
        }
        let prefs = json!({ "download.default_directory": folder.path().join("downloads") });
        let wanted = json!({
            "goog:chromeOptions": { "args": args, "prefs": prefs },
            "goog:loggingPrefs": { "browser": "WARNING" },
        });
        let address = SocketAddr::from(([127, 0, 0, 1], port));
        let made = post(address, "/session", json!({ "capabilities": { "alwaysMatch": wanted } }));
        let session = format!("/session/{}", made["sessionId"].as_str().unwrap());
        Self { address, session, _driver: driver, folder }
    }

    fn post(&self, command: &str, body: Value) -> Value {
        post(self.address, &format!("{}/{command}", self.session), body)
    }

    pub fn open(&self, url: &str) {
        self.post("url", json!({ "url": url }));
    }

    pub fn reload(&self) {
        self.post("refresh", json!({}));
    }

    pub fn click(&self, selector: &str) {
        self.post(&format!("{}/click", self.element(selector)), json!({}));
    }

    pub fn fill(&self, selector: &str, text: &str) {
        let element = self.element(selector);
        self.post(&format!("{element}/clear"), json!({}));
        self.post(&format!("{element}/value"), json!({ "text": text }));
    }

    fn element(&self, selector: &str) -> String {
        let found = self.post("element", json!({ "using": "css selector", "value": selector }));
        let id = found.as_object().unwrap().values().next().unwrap();
        format!("element/{}", id.as_str().unwrap())
    }

    /// A property of each element that matches and can be seen.
    pub fn read(&self, selector: &str, property: &str) -> Vec<Value> {
        let script = "return [...document.querySelectorAll(arguments[0])]
            .filter(element => element.checkVisibility()).map(element => element[arguments[1]])";
        let body = json!({ "script": script, "args": [selector, property] });
        serde_json::from_value(self.post("execute/sync", body)).unwrap()
    }

    pub fn texts(&self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.read(selector, "textContent").into()).unwrap()
    }

    /// Gives what the script returns.
    pub fn run(&self, script: &str) -> Value {
        self.post("execute/sync", json!({ "script": script, "args": [] }))
    }

    /// Types into whatever has the focus.
    pub fn press(&self, keys: &str) {
        let stroke = |key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        let strokes: Vec<_> = keys.chars().flat_map(stroke).collect();
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": strokes });
        self.post("actions", json!({ "actions": [keyboard] }));
    }

    /// Sends a command of the DevTools protocol.
    pub fn devtools(&self, command: &str, parameters: Value) {
        self.post("goog/cdp/execute", json!({ "cmd": command, "params": parameters }));
    }

    /// The console's warnings and errors since the last call, breaches of a policy included.
    pub fn complaints(&self) -> Vec<String> {
        let entries = self.post("se/log", json!({ "type": "browser" }));
        entries.as_array().unwrap().iter().map(|entry| entry["message"].to_string()).collect()
    }

    /// Where a download is once it is complete.
    pub fn download(&self, name: &str) -> PathBuf {
        self.folder.path().join("downloads").join(name)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Killing the driver would leave the browser running.
        let _ = send(self.address, &format!("DELETE {} HTTP/1.1", self.session), &[], None);
    }
}

fn post(address: SocketAddr, path: &str, body: Value) -> Value {
    let response = send(address, &format!("POST {path} HTTP/1.1"), &[], Some(body)).unwrap();
    let (status, mut answer) = (response.status, response.json());
    assert_eq!(status, 200, "{path}: {answer}");
    answer["value"].take()
}
