//! The first page: every job, with what needs attention on top.

use jiff::Timestamp;
use maud::{Markup, html};

use super::{Page, Scope, parts::*};
use crate::{
    api::{Phase, rough_duration},
    repository::ListedJob,
    server::history::{History, Refusal, queries::Jobs},
};

const BY_URGENCY: [Phase; 4] = [Phase::Failed, Phase::Stopped, Phase::Stopping, Phase::Running];

pub(super) async fn page(history: History, scope: Scope) -> Result<Page, Refusal> {
    let namespace = scope.chosen();
    let mut jobs = history.ask(&Jobs { namespace: namespace.clone(), job: None }).await?;
    let phase_of = |job: &ListedJob| job.last.as_ref().map(|last| last.phase);
    jobs.sort_by_key(|job| BY_URGENCY.iter().position(|phase| phase_of(job) == Some(*phase)).unwrap_or(usize::MAX));
    let headings = ["Job", "Last run", "Started (UTC)", "#Took", "#Written", "#Skipped", "Next slot (UTC)"];
    let body = html! {
        h1 { "Jobs" }
        dl.figures.card {
            (figure("Jobs", jobs.len()))
            @for phase in [Phase::Failed, Phase::Stopped, Phase::Running, Phase::Completed] {
                @let count = jobs.iter().filter(|job| phase_of(job) == Some(phase)).count();
                (figure(&phase.to_string(), html! { span class=[(count > 0).then(|| format!("tinted {phase}"))] { (count) } }))
            }
        }
        section.card {
            @if jobs.is_empty() {
                p.quiet { "No job has been applied or run here yet." }
            } @else {
                (table(&headings, html! { @for job in &jobs { (row(job, namespace.is_none())) } }))
            }
        }
    };
    Ok(Page { title: "Jobs".to_owned(), body })
}

fn row(job: &ListedJob, shows_namespace: bool) -> Markup {
    html! {
        tr {
            td.wide {
                @if shows_namespace { span.quiet { (job.namespace) " / " } }
                a.name href=(job_link("job", &job.namespace, &job.name)) { (job.name) }
                @if let Some(notice) = &job.notice { div.why { (notice) } }
                @if let Some(last) = &job.last { (trouble(last)) }
            }
            @if let Some(last) = &job.last {
                td { a href=(execution_link(last)) { (badge(last.phase)) } }
                td { (time(last.start_time)) }
                td.number { (rough_duration(last.duration().as_secs_f64())) }
                (count(last.totals.written)) (count(last.totals.skipped))
            } @else {
                td.quiet colspan="5" { "Never run" }
            }
            td { (next_slot(job)) }
        }
    }
}

pub(super) fn next_slot(job: &ListedJob) -> Markup {
    html! {
        @if let Some(slot) = job.next_slot {
            (time(slot))
            div.why {
                @if let Some(schedule) = &job.schedule { code { (schedule) } " · " }
                "in " (rough_duration(Timestamp::now().duration_until(slot).as_secs_f64()))
            }
        } @else {
            span.quiet { "–" }
        }
    }
}
