//! What an attempt tells the coordinator, and in what order.
//!
//! Progress is left here and goes out with the next heartbeat, so an outage holds no commit up. Only what must be
//! known before a commit is waited for: the checkpoint that was found, dead letters, and a checkpoint that has no
//! other home.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    connectors::{Error, Result},
    protocol::{
        Control, ControlError, DeadLetter, Failure, Outcome, Progress, REPORT_INTERVAL, Reply, Report, persist,
    },
};

pub struct Reporter {
    control: Arc<dyn Control>,
    attempt: u64,
    stop: CancellationToken,
    known: watch::Sender<Known>,
    /// The last [`Reply::Shares`].
    pub shares: Arc<AtomicU32>,
}

#[derive(Default)]
struct Known {
    /// None until `Resumed` has been delivered.
    committed: Option<Progress>,
    /// The checkpoint may differ from `committed`.
    is_in_doubt: bool,
    /// The repository may hold dead letters for the next commit.
    has_pending_letters: bool,
    /// Transactions rolled back since the last commit, which the next one counts.
    rollbacks: u64,
}

impl Reporter {
    pub fn new(control: Arc<dyn Control>, attempt: u64, stop: CancellationToken) -> Self {
        Self { control, attempt, stop, known: watch::Sender::default(), shares: Arc::new(u32::MAX.into()) }
    }

    pub async fn beat_until_revoked(self: Arc<Self>) {
        let mut is_reachable = true;
        loop {
            tokio::time::sleep(REPORT_INTERVAL).await;
            // A checkpoint that the repository keeps was delivered when it was committed.
            let progress = self.known.borrow().committed.clone().filter(|progress| progress.checkpoint.is_none());
            let answer = self.send(progress.map_or(Report::Heartbeat, Report::Progress)).await;
            match &answer {
                Err(ControlError::Revoked) => return,
                Err(error) if is_reachable => tracing::warn!("{error}; the work goes on"),
                _ => {}
            }
            is_reachable = answer.is_ok();
        }
    }

    async fn send(&self, report: Report) -> Result<Reply, ControlError> {
        let reply = self.control.report(self.attempt, report).await?;
        match reply {
            Reply::Stop => self.stop.cancel(),
            Reply::Shares(shares) => self.shares.store(shares, Relaxed),
            _ => {}
        }
        Ok(reply)
    }

    pub async fn deliver(&self, report: Report) -> Result<Reply> {
        persist(|| self.send(report.clone())).await.map_err(Error::from)
    }

    pub fn has_resumed(&self) -> bool {
        self.known.borrow().committed.is_some()
    }

    /// The last commit that this attempt knows of.
    pub fn committed(&self) -> Progress {
        self.known.borrow().committed.clone().unwrap_or_default()
    }

    /// From here until `set_committed`, the attempt cannot vouch for its checkpoint.
    pub fn doubt(&self) {
        self.known.send_modify(|known| known.is_in_doubt = true);
    }

    pub fn set_committed(&self, progress: Progress) {
        self.known.send_modify(|known| {
            if known.committed.as_ref().is_none_or(|earlier| earlier.sequence < progress.sequence) {
                *known = Known { committed: Some(progress), ..Known::default() };
            }
            known.is_in_doubt = false;
        });
    }

    pub fn count_rollback(&self) {
        self.known.send_modify(|known| known.rollbacks += 1);
    }

    pub fn rollbacks(&self) -> u64 {
        self.known.borrow().rollbacks
    }

    /// Stores dead letters for the next commit, from its `first`-th on. If they would pass the step's limit, it
    /// stores none and returns how many would fit.
    pub async fn reserve(&self, first: u64, letters: Vec<DeadLetter>) -> Result<Option<u64>> {
        // Letters from a try that was rolled back must go, even if this try has none.
        if letters.is_empty() && (first > 0 || !self.known.borrow().has_pending_letters) {
            return Ok(None);
        }
        self.known.send_modify(|known| known.has_pending_letters = true);
        Ok(match self.deliver(Report::Skips { committed: self.committed(), first, letters }).await? {
            Reply::OverSkipLimit { allowed } => Some(allowed),
            _ => None,
        })
    }

    pub async fn finish(&self, outcome: Outcome) -> Result<(), ControlError> {
        let mut progress = self.known.borrow().committed.clone();
        // The checkpoint is at least this far, so a successor that finds it behind knows that it was tampered with.
        if let Some(least) = progress.take_if(|_| self.known.borrow().is_in_doubt) {
            let _ = persist(|| self.send(Report::Progress(least.clone()))).await;
        }
        let finished = |outcome| Report::Finished { progress: progress.clone(), outcome };
        let answer = match persist(|| self.send(finished(outcome.clone()))).await {
            Err(refusal @ ControlError::Refused(_)) => {
                let failed = Outcome::Failed(Failure::unclassed(refusal.to_string()));
                persist(|| self.send(finished(failed.clone()))).await
            }
            answer => answer,
        };
        match answer {
            // The report may have been taken once already, and its answer lost.
            Ok(_) | Err(ControlError::Revoked) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
