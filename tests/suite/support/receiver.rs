//! A web server that notifications are sent to, and that a test can make fail.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use super::web::{Answer, Call, Web};

pub struct Receiver {
    /// Its path stands for the secret part of a real one.
    pub url: String,
    web: Web,
    is_failing: Arc<AtomicBool>,
    accepted: Arc<Mutex<Vec<Call>>>,
}

impl Receiver {
    pub fn start() -> Receiver {
        let (is_failing, accepted) = (Arc::new(AtomicBool::new(false)), Arc::new(Mutex::new(Vec::new())));
        let (fails, log) = (is_failing.clone(), accepted.clone());
        let web = Web::start(move |call| {
            if fails.load(SeqCst) {
                return Answer::new(503, "");
            }
            log.lock().unwrap().push(call.clone());
            Answer::ok()
        });
        Receiver { url: format!("{}/s3cret", web.url), web, is_failing, accepted }
    }

    pub fn set_failing(&self, is_failing: bool) {
        self.is_failing.store(is_failing, SeqCst);
    }

    pub fn requests(&self) -> Vec<Call> {
        self.web.calls()
    }

    pub fn accepted(&self) -> Vec<Call> {
        self.accepted.lock().unwrap().clone()
    }
}
