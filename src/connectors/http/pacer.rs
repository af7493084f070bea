//! Spacing calls out, for `rateLimit` and `Retry-After`.
//!
//! Partitions do not ask each other for turns. Each takes an equal share of the rate, and learns from the answers to
//! its reports when that has grown. Shares only grow, so old news never puts the step over its limit.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, SystemTime},
};

use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use crate::connectors::Context;

/// Timers fire late. This much lost time is made up, which adds at most 3% to any second.
const CATCH_UP: Duration = Duration::from_millis(30);

/// When the server wants to be called again.
#[derive(Clone)]
pub struct Pause(watch::Sender<Instant>);

impl Pause {
    pub fn new() -> Self {
        Self(watch::Sender::new(Instant::now()))
    }

    pub fn extend(&self, length: Duration) {
        self.0.send_modify(|end| *end = (Instant::now() + length).max(*end));
    }

    fn end(&self) -> Instant {
        *self.0.borrow()
    }
}

pub struct Pacer {
    context: Arc<Context>,
    rate: Option<f64>,
    pause: Pause,
    next: Option<Instant>,
}

impl Pacer {
    pub fn new(context: Arc<Context>, rate: Option<f64>, pause: Pause) -> Self {
        Self { context, rate, pause, next: None }
    }

    /// Returns when one more call may start.
    pub async fn wait(&mut self) {
        let turn = self.rate.map(|rate| self.next.unwrap_or_else(|| self.first_turn(rate)));
        // The pause may be extended during the wait.
        while let Some(time) = turn.max(Some(self.pause.end())).filter(|time| *time > Instant::now()) {
            sleep_until(time).await;
        }
        if let (Some(rate), Some(turn)) = (self.rate, turn) {
            let interval = Duration::from_secs_f64(f64::from(self.shares()) / rate);
            self.next = Some(turn.max(Instant::now() - CATCH_UP) + interval);
        }
    }

    /// The clock deals first turns out to the partitions, so that those which start together do not call together,
    /// and a run of short partitions does not get a free call each.
    fn first_turn(&self, rate: f64) -> Instant {
        let turns = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64() * rate;
        let ahead = (f64::from(self.context.assignment.checkpoint.partition) - turns).rem_euclid(self.shares().into());
        Instant::now() + Duration::from_secs_f64(ahead / rate)
    }

    fn shares(&self) -> u32 {
        self.context.shares.load(Relaxed).min(self.context.assignment.parallelism).max(1)
    }
}
