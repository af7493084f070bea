//! What several pages show.

use std::fmt::Display;

use indicatif::HumanCount;
use jiff::Timestamp;
use maud::{Markup, html};

use crate::{
    api::{Phase, abridge, rough_duration},
    repository::ListedExecution,
};

/// A page's address, with the fields that have a value.
pub(super) fn link<const COUNT: usize>(page: &str, fields: [(&str, Option<&str>); COUNT]) -> String {
    let given = fields.into_iter().filter_map(|(name, value)| Some((name, value?)));
    match url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish() {
        query if query.is_empty() => page.to_owned(),
        query => format!("{page}?{query}"),
    }
}

/// The address of a page about one job.
pub(super) fn job_link(page: &str, namespace: &str, job: &str) -> String {
    link(page, [("namespace", Some(namespace)), ("job", Some(job))])
}

pub(super) fn run_link(namespace: &str, instance_id: i64) -> String {
    link("run", [("namespace", Some(namespace)), ("instance", Some(&instance_id.to_string()))])
}

pub(super) fn execution_link(execution: &ListedExecution) -> String {
    format!("{}&execution={}", run_link(&execution.namespace, execution.instance_id), execution.execution_id)
}

/// The way back: the namespace, and the job if the page is below it.
pub(super) fn trail(namespace: &str, job: Option<&str>) -> Markup {
    html! {
        p.trail {
            a href=(link("./", [("namespace", Some(namespace))])) { (namespace) }
            @if let Some(job) = job { " / " a href=(job_link("job", namespace, job)) { (job) } }
        }
    }
}

/// A phase's name is also the class that gives it its colour.
pub(super) fn badge(phase: impl Display) -> Markup {
    html! { span class={ "badge " (phase) } { (phase) } }
}

pub(super) fn time(time: Timestamp) -> Markup {
    html! { time datetime=(time) { (time.strftime("%Y-%m-%d %H:%M:%S")) } }
}

pub(super) fn count(count: u64) -> Markup {
    html! { td.number.quiet[count == 0] { (HumanCount(count)) } }
}

pub(super) fn figure(label: &str, value: impl maud::Render) -> Markup {
    html! { div { dt { (label) } dd { (value) } } }
}

/// A table whose headings that start with `#` are those of numbers.
pub(super) fn table(headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.scrolls { table {
            thead { tr { @for heading in headings { th.number[heading.starts_with('#')] { (heading.trim_start_matches('#')) } } } }
            tbody { (rows) }
        } }
    }
}

/// Why an execution ended, unless it simply completed.
pub(super) fn trouble(execution: &ListedExecution) -> Markup {
    html! {
        @if execution.phase != Phase::Completed && !execution.message.is_empty() {
            div.why { (abridge(&execution.message, 300)) }
        }
    }
}

pub(super) fn executions(executions: &[ListedExecution]) -> Markup {
    let rows = html! {
        @for execution in executions {
            tr {
                td { a href=(execution_link(execution)) { (execution.execution_id) } }
                td { (badge(execution.phase)) }
                td.wide { (abridge(&execution.parameter_list(), 200)) (trouble(execution)) }
                td { (time(execution.start_time)) }
                td.number { (rough_duration(execution.duration().as_secs_f64())) }
                (count(execution.totals.read)) (count(execution.totals.written)) (count(execution.totals.skipped))
            }
        }
    };
    table(&["Execution", "Phase", "Parameters", "Started (UTC)", "#Took", "#Read", "#Written", "#Skipped"], rows)
}

/// A coordinate, short enough to keep a drawing small.
pub(super) fn px(value: f64) -> String {
    format!("{value:.1}")
}
