//! Why a run may not begin an execution yet: it is suspended, its `window` is closed, or it is not its turn.

use jiff::Timestamp;

use crate::api::{BatchJobSpec, IfExceeded};

#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub reason: &'static str,
    pub message: String,
    /// An execution that is under way must stop too.
    pub stops: bool,
}

/// What holds a run now, and when time alone will change that.
#[derive(Debug, Default)]
pub struct Gate {
    pub hold: Option<Hold>,
    pub changes: Option<Timestamp>,
}

impl Gate {
    pub fn of_window(spec: &BatchJobSpec, now: Timestamp) -> Self {
        let Some(window) = &spec.window else { return Self::default() };
        let Some(open) = window.around(&spec.zone(), now) else { return Self::default() };
        if open.contains(&now) {
            return Self { hold: None, changes: Some(open.end) };
        }
        let message = format!("Waiting for the window, which opens at {}.", open.start);
        let hold = Hold { reason: "OutsideWindow", message, stops: window.if_exceeded == Some(IfExceeded::Stop) };
        Self { hold: Some(hold), changes: Some(open.start) }
    }
}

impl Hold {
    pub fn suspended() -> Self {
        Self { reason: "Suspended", message: "To start, set spec.suspend to false.".to_owned(), stops: false }
    }

    pub fn queued(definition: &str) -> Self {
        let message = format!("Waiting for its turn among the runs of {definition:?}.");
        Self { reason: "Queued", message, stops: false }
    }
}
