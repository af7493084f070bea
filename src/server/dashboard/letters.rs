//! A job's dead letters.

use maud::html;

use super::{Page, parts::*};
use crate::{
    api::abridge,
    server::history::{History, Refusal, queries::Letters},
};

const PAGE: usize = 50;
const ITEM_LIMIT: usize = 2000;

pub(super) async fn page(history: History, asked: Letters) -> Result<Page, Refusal> {
    let letters = history.ask(&Letters { limit: Some(PAGE as u32), ..asked.clone() }).await?;
    let Letters { namespace, job, .. } = &asked;
    let instance = asked.instance.map(|id| id.to_string());
    let listing = |all: bool, after: Option<&str>| {
        let (namespace, job) = (("namespace", Some(namespace.as_str())), ("job", Some(job.as_str())));
        link(
            "dead-letters",
            [namespace, job, ("instance", instance.as_deref()), ("all", all.then_some("true")), ("after", after)],
        )
    };
    let rows = html! {
        @for letter in &letters {
            tr {
                td { a href=(run_link(namespace, letter.instance_id)) { (letter.instance_id) } }
                td { (letter.step) div.why { (time(letter.skipped_at)) } }
                td { (letter.state) }
                td { code { (letter.class) } }
                td.wide { strong { (letter.position) } " " (letter.message) pre { (abridge(letter.item.get(), ITEM_LIMIT)) } }
            }
        }
    };
    let body = html! {
        (trail(namespace, Some(job)))
        div.title {
            h1 { "Dead letters" }
            @if let Some(instance) = &instance { span.quiet { "of instance " (instance) } }
            a.aside href=(listing(!asked.all, None)) { @if asked.all { "Only open ones" } @else { "Include resolved ones" } }
        }
        section.card {
            @if letters.is_empty() { p.quiet { "None." } } @else { (table(&["Instance", "Step", "State", "Class", "Record"], rows)) }
            @if let Some(last) = letters.get(PAGE - 1) { p { a href=(listing(asked.all, Some(&last.key))) { "More" } } }
        }
    };
    Ok(Page { title: format!("Dead letters of {job}"), body })
}
