//! Drives Chromium through ChromeDriver, with real pointer events.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::workspace::until;

/// What every script may use.
const PRELUDE: &str = "
    const all = (selector) => [...document.querySelectorAll(selector)];
    const one = (selector) => document.querySelector(selector);
    const withText = (selector, text) => all(selector).find((it) => it.textContent === text);
    const chart = (panel, index = 0) => echarts.getInstanceByDom(all(`[data-panel=${panel}] .canvas`)[index]);
";

pub struct Browser {
    driver: Child,
    runtime: Runtime,
    http: reqwest::Client,
    session: String,
}

impl Browser {
    pub fn start() -> Self {
        let mut driver = Command::new("chromedriver")
            .arg("--port=0")
            .stdout(Stdio::piped())
            .spawn()
            .expect("the browser tests need Chromium and its chromedriver on the PATH");
        let mut lines = BufReader::new(driver.stdout.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")))
            .unwrap();
        std::thread::spawn(|| lines.count());
        let mut browser = Self {
            driver,
            runtime: Runtime::new().unwrap(),
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
            session: format!("http://127.0.0.1:{port}/session"),
        };
        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--no-first-run",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ];
        // Chromium does not start as root otherwise.
        if nix::unistd::geteuid().is_root() {
            arguments.push("--no-sandbox");
        }
        let wanted = json!({"goog:chromeOptions": {"args": arguments}});
        let session = browser.call("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.resize(1280);
        browser
    }

    pub fn call(&self, path: &str, body: Value) -> Value {
        let answer: Value = self.runtime.block_on(async {
            let request = self.http.post(format!("{}{path}", self.session));
            let response = request.json(&body).send().await.unwrap();
            response.json().await.unwrap()
        });
        assert!(answer["value"]["error"].is_null(), "{body}\n{answer}");
        answer["value"].clone()
    }

    pub fn devtools(&self, command: &str, parameters: Value) {
        self.call(
            "/goog/cdp/execute",
            json!({"cmd": command, "params": parameters}),
        );
    }

    pub fn open(&self, page: &Path) {
        self.call("/url", json!({"url": format!("file://{}", page.display())}));
        self.until("one('html.ready')");
    }

    pub fn resize(&self, width: u32) {
        let size = json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", size);
    }

    pub fn run(&self, statements: &str) -> Value {
        let script = format!("{PRELUDE}{statements}");
        self.call("/execute/sync", json!({"script": script, "args": []}))
    }

    pub fn value(&self, expression: &str) -> Value {
        self.run(&format!("return {expression};"))
    }

    /// Fails at once if the page has logged an error.
    pub fn until(&self, condition: &str) {
        until(condition, || {
            let log = self.call("/se/log", json!({"type": "browser"}));
            let is_error = |entry: &Value| entry["level"] == "SEVERE";
            assert!(!log.as_array().unwrap().iter().any(is_error), "{log}");
            self.value(&format!("Boolean({condition})")) == true
        });
    }

    /// Scrolls to the element that `expression` gives, and returns its middle.
    pub fn locate(&self, expression: &str) -> [i64; 2] {
        let middle = self.run(&format!(
            "const element = {expression};
             element.scrollIntoView({{block: 'center'}});
             const box = element.getBoundingClientRect();
             return [box.x + box.width / 2, box.y + box.height / 2].map(Math.round);"
        ));
        serde_json::from_value(middle).unwrap()
    }

    pub fn hover(&self, expression: &str) {
        self.pointer(&[move_to(self.locate(expression))]);
    }

    pub fn click(&self, expression: &str) {
        let place = self.locate(expression);
        self.pointer(&[move_to(place), button("pointerDown"), button("pointerUp")]);
    }

    pub fn drag(&self, from: [i64; 2], to: [i64; 2]) {
        self.pointer(&[
            move_to(from),
            button("pointerDown"),
            move_to(to),
            button("pointerUp"),
        ]);
    }

    fn pointer(&self, actions: &[Value]) {
        let mouse = json!({"type": "pointer", "id": "mouse", "actions": actions});
        self.call("/actions", json!({"actions": [mouse]}));
    }

    #[track_caller]
    pub fn assert_flawless(&self) {
        assert_eq!(self.run(include_str!("flaws.js")), json!([]));
    }
}

fn move_to([x, y]: [i64; 2]) -> Value {
    json!({"type": "pointerMove", "x": x, "y": y})
}

fn button(action: &str) -> Value {
    json!({"type": action, "button": 0})
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = (self.runtime).block_on(async { self.http.delete(&self.session).send().await });
        _ = self.driver.kill();
        _ = self.driver.wait();
    }
}
