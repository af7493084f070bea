//! A partition's checkpoint, in either of its homes: the SQL target's transaction, or else the repository.

use std::sync::Arc;

use super::Attempt;
use crate::{
    connectors::{self, Checkpoint, Database, Error, Result, State},
    protocol::{Counts, Progress, Report},
};

pub struct Ledger {
    attempt: Arc<Attempt>,
    /// The session that holds the checkpoint, if a database does.
    pub database: Option<Box<dyn Database>>,
    /// As last committed.
    pub checkpoint: Checkpoint,
}

impl Ledger {
    /// Takes the partition over from whoever had it, be it an earlier pass of this attempt.
    pub async fn claim(attempt: &Arc<Attempt>) -> Result<Self> {
        let (assignment, reporter) = (&attempt.context.assignment, &attempt.reporter);
        let known = if reporter.has_resumed() { reporter.committed() } else { assignment.reported.clone() };
        let (database, checkpoint) = match assignment.step.checkpoint_connection() {
            Some(connection) => {
                let mut database = connectors::open_database(&attempt.context, connection).await?;
                let checkpoint = database.claim(&assignment.checkpoint).await?;
                (Some(database), checkpoint)
            }
            None => {
                let stored = known.checkpoint.map(serde_json::from_value::<Checkpoint>).transpose();
                let stored = stored.map_err(|error| Error::fatal(error).within("cannot read the checkpoint"))?;
                (None, Checkpoint { epoch: assignment.checkpoint.rank.unsigned_abs(), ..stored.unwrap_or_default() })
            }
        };
        if checkpoint.sequence < known.sequence {
            reporter.doubt();
            return Err(Error::fatal(format!(
                "the checkpoint has {} commits, but {} were reported: the target was restored, lost commits in a \
                 crash, or is not the one that was written. Point the step at the target that has them, or clear \
                 what this run wrote and run the job afresh",
                checkpoint.sequence, known.sequence
            )));
        }
        let ledger = Self { attempt: attempt.clone(), database, checkpoint };
        let progress = ledger.progress(&ledger.checkpoint);
        // Before any commit, or the predecessor's pending dead letters would pass for those of that commit.
        if !reporter.has_resumed() {
            reporter.deliver(Report::Resumed(progress.clone())).await?;
        }
        reporter.set_committed(progress);
        Ok(ledger)
    }

    /// Commits the open transaction, if there is one, with the checkpoint that follows from it.
    pub async fn commit(&mut self, counts: Counts, state: State, done: bool) -> Result<()> {
        let (attempt, last) = (&self.attempt, &self.checkpoint);
        let counts = last.counts + Counts { commits: 1, rollbacks: attempt.reporter.rollbacks(), ..counts };
        let next = Checkpoint { epoch: last.epoch, sequence: last.sequence + 1, counts, done, state };
        let progress = self.progress(&next);
        attempt.reporter.doubt();
        match &mut self.database {
            Some(database) => {
                let commit = async {
                    database.save(&next).await?;
                    database.commit().await
                };
                attempt.in_time("committing", commit).await?;
            }
            None => drop(attempt.reporter.deliver(Report::Progress(progress.clone())).await?),
        }
        attempt.reporter.set_committed(progress);
        self.checkpoint = next;
        Ok(())
    }

    /// Ends the open transaction. A session that can do so has answered its last commit, which leaves no doubt.
    pub async fn rollback(&mut self) -> Result<()> {
        if let Some(database) = &mut self.database {
            database.rollback().await?;
            self.attempt.reporter.set_committed(self.progress(&self.checkpoint));
        }
        Ok(())
    }

    fn progress(&self, checkpoint: &Checkpoint) -> Progress {
        let whole = self.database.is_none().then(|| serde_json::json!(checkpoint));
        Progress { sequence: checkpoint.sequence, counts: checkpoint.counts, checkpoint: whole }
    }
}
