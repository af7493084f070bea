//! `tranche history` and `tranche journal`.

use indicatif::HumanCount;
use serde_json::json;

use super::{
    output::{self, Output, columns, print, print_json, qualified},
    source::SourceFlags,
};
use crate::{
    api::{Phase, abridge, rough_duration},
    repository::{ExecutionFilter, JournalFilter, ListedExecution, PAGE_LIMIT},
    server::History,
};

const PARAMETERS_LIMIT: usize = 60;
const MESSAGE_LIMIT: usize = 200;

#[derive(clap::Args)]
pub(super) struct Listing {
    /// Only this job
    job: Option<String>,
    /// Only this instance
    #[arg(long, value_name = "ID")]
    instance: Option<i64>,
    /// Look in all namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Print an array in place of the table
    #[arg(short, long)]
    output: Option<Output>,
    #[command(flatten)]
    source: SourceFlags,
}

#[derive(clap::Args)]
pub(super) struct Executions {
    /// Only executions in this phase
    #[arg(long, value_parser = ["Running", "Stopping", "Stopped", "Completed", "Failed", "Abandoned"])]
    phase: Option<String>,
    /// The most executions to list
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    limit: u32,
    /// Go on after a page that ended with this execution
    #[arg(long, value_name = "ID")]
    before: Option<i64>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args)]
pub(super) struct Journal {
    /// The most entries to list
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=i64::from(PAGE_LIMIT)))]
    limit: u32,
    #[command(flatten)]
    listing: Listing,
}

impl Listing {
    async fn open(&self) -> anyhow::Result<(History, Option<String>)> {
        let (history, namespace) = self.source.open().await?;
        Ok((history, (!self.all_namespaces).then_some(namespace)))
    }
}

impl Executions {
    pub async fn run(self) -> anyhow::Result<()> {
        let (listing, (history, namespace)) = (&self.listing, self.listing.open().await?);
        let (phase, before) = (serde_json::from_value(json!(self.phase))?, self.before);
        let filter = ExecutionFilter { namespace, instance: listing.instance, phase, before, ..Default::default() };
        let mut found = self.collect(&history, ExecutionFilter { job: listing.job.clone(), ..filter.clone() }).await?;
        if found.is_empty() && listing.job.is_some() {
            // The name may be that of one run of a definition.
            found = self.collect(&history, ExecutionFilter { run: listing.job.clone(), ..filter }).await?;
        }
        if listing.output.is_some() {
            print_json(&found)?;
        } else {
            let header = [
                "EXECUTION",
                "INSTANCE",
                "JOB",
                "PHASE",
                "STARTED",
                "TOOK",
                "READ",
                "WRITTEN",
                "SKIPPED",
                "PARAMETERS",
                "MESSAGE",
            ];
            print(&columns(header, found.iter().map(|execution| cells(execution, listing.all_namespaces))))?;
        }
        match found.last() {
            None if listing.output.is_none() => eprintln!("No executions found."),
            Some(last) if found.len() == self.limit as usize => {
                eprintln!("There may be older ones: add --before {}", last.execution_id);
            }
            _ => {}
        }
        Ok(())
    }

    async fn collect(&self, history: &History, mut filter: ExecutionFilter) -> anyhow::Result<Vec<ListedExecution>> {
        let mut found: Vec<ListedExecution> = Vec::new();
        while let wanted @ 1.. = (self.limit - found.len() as u32).min(PAGE_LIMIT) {
            filter.limit = Some(wanted);
            let page = history.ask(&filter).await?;
            filter.before = page.get(wanted as usize - 1).map(|last| last.execution_id);
            found.extend(page);
            if filter.before.is_none() {
                break;
            }
        }
        Ok(found)
    }
}

fn cells(execution: &ListedExecution, is_mixed: bool) -> [String; 11] {
    let totals = execution.totals;
    let [read, written, skipped] = [totals.read, totals.written, totals.skipped].map(|it| HumanCount(it).to_string());
    let message = if execution.phase == Phase::Completed { "" } else { &execution.message };
    [
        execution.execution_id.to_string(),
        execution.instance_id.to_string(),
        qualified(&execution.namespace, &execution.job, is_mixed),
        execution.phase.to_string(),
        output::time(execution.start_time),
        rough_duration(execution.duration().as_secs_f64()),
        read,
        written,
        skipped,
        abridge(&execution.parameter_list(), PARAMETERS_LIMIT),
        abridge(message, MESSAGE_LIMIT),
    ]
}

impl Journal {
    pub async fn run(self) -> anyhow::Result<()> {
        let (history, namespace) = self.listing.open().await?;
        let Listing { job, instance, all_namespaces, output, .. } = self.listing;
        let entries = history.ask(&JournalFilter { namespace, job, instance, limit: Some(self.limit) }).await?;
        if output.is_some() {
            return print_json(&entries);
        }
        if entries.is_empty() {
            eprintln!("No entries found.");
        }
        let rows = entries.into_iter().map(|entry| {
            let (job, actor) = (qualified(&entry.namespace, &entry.job, all_namespaces), entry.actor);
            let actor = actor.unwrap_or_else(|| "-".to_owned());
            [output::time(entry.time), entry.action, job, entry.instance_id.to_string(), actor, entry.detail]
        });
        Ok(print(&columns(["TIME", "ACTION", "JOB", "INSTANCE", "BY", "DETAIL"], rows))?)
    }
}
