//! Every decision about a run, as pure functions.
//!
//! A [`Run`] is the recorded state of one job instance, and a [`Definition`] is what its current execution runs. A
//! [`Planner`] takes both, the time and a random source, applies one input to the run (what was observed of the
//! workers, a claim, a report), and lists the [`Change`]s that the repository must store with it. Nothing here
//! waits, reads a clock or does I/O, so any history of faults can be simulated.

mod attempts;
mod change;
mod claims;
mod containers;
mod definition;
mod flow;
mod hold;
mod journal;
mod lifecycle;
mod notice;
mod observed;
mod offsets;
mod partitions;
mod replay;
mod restart;
mod run;
mod schedule;
mod sla;
mod status;
mod tasklets;
mod variables;
mod workers;

use std::time::Duration;

pub use change::*;
pub use claims::{Claimant, Revoked};
pub use containers::{ContainerAttempt, SpringRow};
pub use definition::*;
pub use hold::{Gate, Hold};
use jiff::Timestamp;
pub use journal::{Action, Actors, Entry};
pub use lifecycle::*;
pub use notice::{Envelope, Notice};
pub use observed::*;
use rand::Rng;
pub use replay::Loan;
pub use run::*;
pub use schedule::{Family, Pacing, ScheduleState, pace};
pub use sla::{SlaVerdict, judge_sla};
pub use status::status;
pub use tasklets::{Awaited, awaited};
pub use variables::{follows_previous, parameter_sets, variables};

/// The operator's settings that bear on decisions.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// A worker that has said nothing for this long is replaced.
    pub silence: Duration,
    /// How long a finished worker's pod stays, for its logs.
    pub keep_completed: Duration,
}

pub struct Planner<'a> {
    definition: &'a Definition,
    run: &'a mut Run,
    policy: Policy,
    now: Timestamp,
    random: &'a mut dyn Rng,
    changes: Vec<Change>,
    wake: Option<Timestamp>,
}

/// What to do outside the repository once the changes are stored. Each may be repeated, and each is listed again
/// until it is seen to have happened.
#[derive(Debug, Default, PartialEq)]
pub struct Actions {
    pub launch: Vec<Launch>,
    pub remove: Vec<WorkerId>,
    /// When to plan again if nothing else happens.
    pub wake: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub worker: WorkerId,
    pub step: String,
    /// None for the partitioner, and for a step with no partitions.
    pub partition: Option<u32>,
    /// How often to apply `memoryGrowth`.
    pub growths: u32,
    /// For a user's container. The coordinator fills it in, as it needs the stored plan.
    pub container: Option<crate::protocol::Invocation>,
}

impl<'a> Planner<'a> {
    pub fn new(
        definition: &'a Definition,
        run: &'a mut Run,
        policy: Policy,
        now: Timestamp,
        random: &'a mut dyn Rng,
    ) -> Self {
        Self { definition, run, policy, now, random, changes: Vec::new(), wake: None }
    }

    /// Takes the run as far as it can go with what was `observed`.
    pub fn plan(&mut self, observed: &Observed) -> Actions {
        // Until nothing moves, so that planning again would change nothing.
        while self.run.is_active() {
            let before = self.run.clone();
            self.watch_attempts(observed);
            self.advance(observed);
            if *self.run == before {
                break;
            }
        }
        let (launch, remove) = (self.missing_workers(observed), self.spent_workers(observed));
        Actions { launch, remove, wake: self.wake }
    }

    pub fn run(&self) -> &Run {
        self.run
    }

    pub fn definition(&self) -> &Definition {
        self.definition
    }

    pub fn into_changes(self) -> Vec<Change> {
        self.changes
    }

    /// Whether `deadline` has come. If it has not, the run is woken then.
    fn is_due(&mut self, deadline: Timestamp) -> bool {
        if deadline > self.now {
            self.wake = Some(self.wake.map_or(deadline, |wake| wake.min(deadline)));
        }
        deadline <= self.now
    }

    fn announce(&mut self, kind: EventKind, message: String) {
        self.changes.push(Change::Event(Event { kind, message }));
    }
}
