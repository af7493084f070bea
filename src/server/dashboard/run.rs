//! One instance: what failed and why, its steps, and where its time went.

use indicatif::HumanCount;
use maud::{Markup, html};
use serde::Deserialize;

use super::{Page, graph, journal, parts::*, timeline};
use crate::{
    api::{BatchJobStatus, Phase, rough_duration},
    repository::{ExecutionFilter, JournalFilter, KeptLog},
    server::history::{
        History, Refusal,
        queries::{Instance, Logs, Timeline},
    },
};

#[derive(Deserialize)]
pub(super) struct Asked {
    namespace: String,
    instance: i64,
    /// Whose timeline to show. The latest if None.
    execution: Option<i64>,
}

pub(super) async fn page(history: History, Asked { namespace, instance, execution }: Asked) -> Result<Page, Refusal> {
    let run = history.ask(&Instance { namespace: namespace.clone(), instance }).await?;
    let (status, scope) = (&run.status, Some(namespace.clone()));
    let filter = ExecutionFilter { namespace: scope.clone(), instance: Some(instance), ..Default::default() };
    let all = history.ask(&filter).await?;
    let shown = all.iter().find(|it| Some(it.execution_id) == execution).or(all.first());
    let steps = match shown {
        Some(shown) => history.ask(&Timeline { namespace: namespace.clone(), execution: shown.execution_id }).await?,
        None => Vec::new(),
    };
    let actions =
        history.ask(&JournalFilter { namespace: scope, instance: Some(instance), ..Default::default() }).await?;
    let logs = match history.ask(&Logs { namespace: namespace.clone(), instance }).await {
        Err(Refusal::Forbidden(_)) => Vec::new(),
        logs => logs?,
    };
    let (title, phase) = (run.run.clone().unwrap_or_else(|| run.job.clone()), status.phase.unwrap_or(Phase::Pending));
    let letters = format!("{}&instance={instance}", job_link("dead-letters", &namespace, &run.job));
    let body = html! {
        (trail(&namespace, Some(&run.job)))
        div.title {
            h1 { (title) } (badge(phase))
            span.quiet { "instance " (instance) @for (name, value) in &status.parameters { " · " (name) "=" (value) } }
        }
        p class={ "notice " (phase) } { (status.message) }
        dl.figures.card {
            (figure("Read", HumanCount(status.read.unwrap_or_default()).to_string()))
            (figure("Written", HumanCount(status.written.unwrap_or_default()).to_string()))
            (figure("Skipped", match status.skipped {
                Some(skipped @ 1..) => html! { a href=(letters) { (HumanCount(skipped)) } },
                _ => html! { "0" },
            }))
            @if let Some(progress) = &status.progress { (figure("Partitions", progress)) }
            @if let Some(latest) = all.first() { (figure("Took", rough_duration(latest.duration().as_secs_f64()))) }
            @if let Some(sla) = run.sla { (figure("SLA", sla.to_string())) }
        }
        section.card { h2 { "Steps" } (graph::draw(&run.graph, &status.steps)) }
        @if let Some(shown) = shown.filter(|_| !steps.is_empty()) {
            section.card { h2 { "Timeline of execution " (shown.execution_id) } (timeline::draw(&steps)) }
        }
        @if !status.failures.is_empty() { section.card { h2 { "Failures" } (failures(status)) } }
        section.card { h2 { "Executions" } (executions(&all)) }
        @if !logs.is_empty() { section.card { h2 { "Last lines of failed pods" } (tails(&logs)) } }
        @if !actions.is_empty() { section.card { h2 { "Journal" } (journal::entries(&actions)) } }
    };
    Ok(Page { title, body })
}

fn failures(status: &BatchJobStatus) -> Markup {
    let rows = html! {
        @for failure in &status.failures {
            tr {
                td { (failure.step) }
                td { (failure.partition.as_deref().unwrap_or_default()) }
                td { @if let Some(class) = failure.class { code { (class) } } }
                td.wide { (failure.message) @if let Some(pod) = &failure.pod { div.why { "pod " (pod) } } }
            }
        }
    };
    table(&["Step", "Partition", "Class", "Message"], rows)
}

fn tails(logs: &[KeptLog]) -> Markup {
    const SHOWN: usize = 5;
    html! {
        @for log in logs.iter().rev().take(SHOWN) {
            h3 { (log.step) " " (log.partition.as_deref().unwrap_or_default()) span.quiet { " · " (log.pod) } }
            pre { (log.tail) }
        }
        @if logs.len() > SHOWN { p.quiet { code { "tranche logs" } " has the others." } }
    }
}
