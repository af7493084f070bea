//! `tranche backfill`: a run for each past slot. The operator then paces them, so this command need not stay.

use std::{collections::HashMap, process::ExitCode};

use anyhow::Context;
use jiff::Timestamp;
use kube::{ResourceExt, api::ListParams};
use serde_json::json;

use super::{
    cluster::{Cluster, ClusterFlags},
    invalid,
    output::{columns, print},
    schedule::Moment,
    start::prepare,
};
use crate::{
    api::{BatchJob, Calendar, LABEL_DEFINITION, LABEL_LIMIT, Phase, Trigger, shorten},
    plan::Definition,
};

/// Each is an object in etcd.
const MAX_SLOTS: usize = 1000;

#[derive(clap::Args)]
pub(super) struct Backfill {
    /// A BatchJob with `schedule`. One with `manual: true` is taken to have a slot each midnight
    definition: String,
    /// The day or time of the first slot, in the definition's time zone unless it has an offset
    #[arg(long, value_name = "TIME")]
    from: Moment,
    /// That of the last. Slots that are still to come are left to the schedule
    #[arg(long, value_name = "TIME")]
    to: Moment,
    /// How many of these runs may be under way at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    parallelism: u32,
    /// Give a parameter the same value in every run
    #[arg(short, long = "parameter", value_name = "NAME=VALUE")]
    parameters: Vec<String>,
    /// Only show what would be done
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
}

struct Slot {
    time: String,
    run: BatchJob,
    resolved: Definition,
}

enum Action {
    Create,
    Restart { restarts: u32 },
    Leave(Phase),
}

impl Backfill {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let cluster = self.cluster.connect().await?;
        let definition = cluster.get(&self.definition).await?;
        let slots = match self.slots(&definition) {
            Ok(slots) => slots,
            Err(why) => return Ok(invalid(why)),
        };
        let runs =
            ListParams::default().labels(&format!("{LABEL_DEFINITION}={}", shorten(&self.definition, LABEL_LIMIT)));
        let runs = cluster.batch_jobs().list(&runs).await.context("cannot list the runs")?;
        let existing: HashMap<String, BatchJob> = runs.into_iter().map(|run| (run.name_any(), run)).collect();

        let mut rows = Vec::new();
        for Slot { time, run, resolved } in slots {
            let name = run.name_any();
            let action = existing.get(&name).map_or(Action::Create, Action::for_existing);
            if !self.dry_run {
                let failed = || format!("cannot start {name}; run this command again to go on from there");
                self.apply(&action, &run, &cluster).await.with_context(failed)?;
            }
            let values: Vec<_> =
                resolved.parameter_texts().iter().map(|(name, text)| format!("{name}={text}")).collect();
            rows.push([time, name, action.describe(self.dry_run), values.join(" ")]);
        }
        print(&columns(["SLOT", "RUN", "ACTION", "PARAMETERS"], rows.into_iter()))?;
        Ok(ExitCode::SUCCESS)
    }

    fn trigger(&self) -> Trigger {
        Trigger::Backfill { parallelism: self.parallelism }
    }

    fn slots(&self, definition: &BatchJob) -> Result<Vec<Slot>, String> {
        let calendar =
            Calendar::parse(definition.spec.schedule.as_deref().unwrap_or("@daily"), definition.spec.zone())?;
        let (first, last) = (self.from.first(calendar.zone()), self.to.last(calendar.zone()));
        let (first, last) =
            (first.map_err(|error| format!("--from: {error}"))?, last.map_err(|error| format!("--to: {error}"))?);
        if last < first {
            return Err("--to is before --from".to_owned());
        }
        let last = last.min(Timestamp::now());
        let times: Vec<_> = calendar.starting(first).take_while(|slot| *slot <= last).take(MAX_SLOTS + 1).collect();
        if times.is_empty() {
            return Err("the schedule has no past slot between --from and --to".to_owned());
        }
        if times.len() > MAX_SLOTS {
            return Err(format!("that is more than {MAX_SLOTS} slots; backfill it in parts"));
        }
        let slot = |slot| {
            let (mut run, time) = (definition.child(self.trigger(), Some(slot)), calendar.display(slot));
            let resolved =
                prepare(&mut run, definition, &self.parameters).map_err(|why| format!("slot {time}: {why}"))?;
            Ok(Slot { time, run, resolved })
        };
        times.into_iter().map(slot).collect()
    }

    async fn apply(&self, action: &Action, run: &BatchJob, cluster: &Cluster) -> kube::Result<()> {
        let written = match action {
            Action::Create => cluster.create(run).await,
            Action::Restart { restarts } => {
                let patch = json!({"metadata": {"labels": self.trigger().labels()}, "spec": {"restarts": restarts}});
                cluster.patch(&run.name_any(), patch).await
            }
            Action::Leave(_) => return Ok(()),
        };
        match written {
            // The schedule, or another backfill, has just made it.
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
            result => result.map(drop),
        }
    }
}

impl Action {
    fn for_existing(run: &BatchJob) -> Self {
        let status = run.status.clone().unwrap_or_default();
        match status.phase.unwrap_or(Phase::Pending) {
            Phase::Failed => Self::Restart { restarts: run.spec.restarts.max(status.restarts.unwrap_or_default()) + 1 },
            phase => Self::Leave(phase),
        }
    }

    fn describe(&self, is_dry_run: bool) -> String {
        match (self, is_dry_run) {
            (Self::Create, true) => "would create".to_owned(),
            (Self::Create, false) => "created".to_owned(),
            (Self::Restart { .. }, true) => "would restart".to_owned(),
            (Self::Restart { .. }, false) => "restarted".to_owned(),
            (Self::Leave(phase), _) => format!("already {phase}"),
        }
    }
}
