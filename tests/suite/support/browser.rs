//! Plain requests, and headless Chromium through ChromeDriver.

use std::process::Command;
use std::sync::LazyLock;

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::{Process, block_on, output_of, service, wait_for};

/// It trusts any certificate: the operator's names its Service, not a forwarded port.
pub static HTTP: LazyLock<Client> = LazyLock::new(|| {
    #[expect(deprecated, reason = "the product's TLS stack")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder().no_proxy().tls_danger_accept_invalid_certs(true);
    builder.redirect(reqwest::redirect::Policy::none()).build().unwrap()
});

/// The answer's status and body.
#[track_caller]
pub fn send(request: RequestBuilder) -> (u16, String) {
    let answer = block_on(async {
        let response = request.send().await?;
        reqwest::Result::Ok((response.status().as_u16(), response.text().await?))
    });
    answer.unwrap()
}

pub struct Browser {
    session: String,
    _driver: Process,
}

impl Browser {
    /// `None`, and the test is recorded as skipped, when there is no ChromeDriver.
    pub fn start() -> Option<Browser> {
        let driver = Process::start(Command::new(service("TRANCHE_TEST_CHROMEDRIVER")?).arg("--port=0"));
        let port = wait_for("ChromeDriver", || {
            Some(driver.stdout().split_once("successfully on port ")?.1.split_once('.')?.0.to_owned())
        });
        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--no-proxy-server",
            "--hide-scrollbars",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--window-size=1200,800",
        ];
        // Chromium's sandbox refuses to run as root.
        arguments.extend((output_of(Command::new("id").arg("-u")).trim() == "0").then_some("--no-sandbox"));
        let wanted = json!({
            "goog:chromeOptions": {"args": arguments},
            "goog:loggingPrefs": {"browser": "SEVERE"},
            "acceptInsecureCerts": true,
        });
        let mut browser = Browser { session: format!("http://127.0.0.1:{port}/session"), _driver: driver };
        let created = browser.command("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session += &format!("/{}", created["sessionId"].as_str().unwrap());
        Some(browser)
    }

    #[track_caller]
    pub fn open(&self, url: &str) {
        self.command("/url", json!({"url": url}));
    }

    /// Follows the first link, or presses the first button, that the selector matches. It waits for the new page.
    #[track_caller]
    pub fn follow(&self, selector: &str) {
        let click = "new MouseEvent('click', {bubbles: true})";
        self.evaluate(&format!("(window.left = true, document.querySelector({selector:?}).dispatchEvent({click}))"));
        wait_for("the next page", || {
            (self.evaluate("!window.left && document.readyState == 'complete'") == true).then_some(())
        });
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.command("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// The text of each element that the selector matches.
    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let texts = self.evaluate(&format!("[...document.querySelectorAll({selector:?})].map(it => it.textContent)"));
        serde_json::from_value(texts).unwrap()
    }

    #[track_caller]
    pub fn text(&self) -> String {
        self.texts("main").concat()
    }

    /// `light` or `dark`.
    pub fn prefer(&self, scheme: &str) {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.command("/goog/cdp/execute", json!({"cmd": "Emulation.setEmulatedMedia", "params": features}));
    }

    /// Script errors, failed requests and whatever the page's policy has blocked, since the last call.
    pub fn errors(&self) -> Value {
        self.command("/se/log", json!({"type": "browser"}))
    }

    /// Saves the whole page in both schemes, if `TRANCHE_TEST_SCREENSHOTS` names a folder.
    pub fn screenshot(&self, name: &str) {
        let Ok(folder) = std::env::var("TRANCHE_TEST_SCREENSHOTS") else { return };
        let [width, height] =
            ["scrollWidth", "scrollHeight"].map(|size| self.evaluate(&format!("document.body.{size}")));
        let area = json!({"captureBeyondViewport": true, "clip": {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}});
        for scheme in ["dark", "light"] {
            self.prefer(scheme);
            let shot = self.command("/goog/cdp/execute", json!({"cmd": "Page.captureScreenshot", "params": area}));
            let image = STANDARD.decode(shot["data"].as_str().unwrap()).unwrap();
            std::fs::write(format!("{folder}/{name}-{scheme}.png"), image).unwrap();
        }
    }

    #[track_caller]
    fn command(&self, path: &str, body: Value) -> Value {
        let (status, answer) = send(HTTP.post(format!("{}{path}", self.session)).json(&body));
        assert_eq!(status, 200, "{path} {body}: {answer}");
        serde_json::from_str::<Value>(&answer).unwrap()["value"].take()
    }
}

impl Drop for Browser {
    /// Killing the driver would leave Chromium running.
    fn drop(&mut self) {
        let _ = block_on(async { HTTP.delete(&self.session).send().await });
    }
}

/// `tranche ui`, until this is dropped.
pub struct Ui {
    /// With no slash at the end.
    pub origin: String,
    _process: Process,
}

impl Ui {
    #[track_caller]
    pub fn start(command: &mut Command) -> Ui {
        let mut process = Process::start(command.args(["--port", "0"]));
        let origin = wait_for("the dashboard's address", || {
            assert!(process.is_running(), "{}", process.stderr());
            Some(process.stdout().split_once(" at ")?.1.split_once('\n')?.0.rsplit_once('/')?.0.to_owned())
        });
        Ui { origin, _process: process }
    }

    pub fn url(&self, page: &str) -> String {
        format!("{}/{page}", self.origin)
    }

    #[track_caller]
    pub fn get(&self, page: &str) -> (u16, String) {
        send(HTTP.get(self.url(page)))
    }
}
