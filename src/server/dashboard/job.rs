//! One job over time.

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use maud::html;
use serde::Deserialize;

use super::{Page, calendar, durations, jobs::next_slot, parts::*};
use crate::{
    repository::ExecutionFilter,
    server::history::{
        History, Refusal,
        queries::{Calendar, Instance, Jobs},
    },
};

const PAGE: usize = 50;

#[derive(Deserialize)]
pub(super) struct Asked {
    namespace: String,
    job: String,
    date: Option<Date>,
    before: Option<i64>,
}

pub(super) async fn page(history: History, Asked { namespace, job, date, before }: Asked) -> Result<Page, Refusal> {
    let listed = history.ask(&Jobs { namespace: Some(namespace.clone()), job: Some(job.clone()) }).await?.pop();
    let listed =
        listed.ok_or_else(|| Refusal::NotFound(format!("there is no job {job:?} in namespace {namespace:?}")))?;
    let today = TimeZone::UTC.to_datetime(Timestamp::now()).date();
    let since = calendar::first_day(today);
    let days = history.ask(&Calendar { namespace: namespace.clone(), job: job.clone(), since }).await?;
    let (namespace_asked, job_asked, limit) = (Some(namespace.clone()), Some(job.clone()), Some(PAGE as u32));
    let filter =
        ExecutionFilter { namespace: namespace_asked, job: job_asked, date, before, limit, ..Default::default() };
    let page = history.ask(&filter).await?;
    let sla = match &listed.last {
        Some(last) => history.ask(&Instance { namespace: namespace.clone(), instance: last.instance_id }).await?.sla,
        None => None,
    };
    let here = job_link("job", &namespace, &job);
    let body = html! {
        (trail(&namespace, None))
        div.title {
            h1 { (job) }
            @if let Some(last) = &listed.last {
                a href=(execution_link(last)) { (badge(last.phase)) }
                a.aside href=(job_link("dead-letters", &namespace, &job)) { "Dead letters" }
                a href=(job_link("journal", &namespace, &job)) { "Journal" }
            }
        }
        @if let Some(notice) = &listed.notice { p.notice.Stopped { (notice) } }
        @if listed.next_slot.is_some() { dl.figures.card { (figure("Next slot (UTC)", next_slot(&listed))) } }
        section.card { h2 { "Calendar" } (calendar::draw(&days, today, &here)) }
        @if !page.is_empty() {
            section.card { h2 { "Duration" } (durations::draw(&page, sla)) }
        }
        section.card {
            h2 { "Executions" @if let Some(date) = date { " for " (date) " · " a href=(here) { "all days" } } }
            @if page.is_empty() { p.quiet { "None." } } @else { (executions(&page)) }
            @if let Some(last) = page.get(PAGE - 1) {
                p { a href={ (here) "&before=" (last.execution_id) @if let Some(date) = date { "&date=" (date) } } { "Older" } }
            }
        }
    };
    Ok(Page { title: job, body })
}
