//! Who started, stopped, restarted or abandoned what.

use maud::{Markup, html};
use serde::Deserialize;

use super::{Page, Scope, parts::*};
use crate::{
    repository::{JournalFilter, ListedAction},
    server::history::{History, Refusal},
};

const SHOWN: u32 = 200;

#[derive(Deserialize)]
pub(super) struct Asked {
    #[serde(flatten)]
    scope: Scope,
    job: Option<String>,
}

pub(super) async fn page(history: History, Asked { scope, job }: Asked) -> Result<Page, Refusal> {
    let filter = JournalFilter { namespace: scope.chosen(), job, instance: None, limit: Some(SHOWN) };
    let actions = history.ask(&filter).await?;
    let body = html! {
        @if let Some(namespace) = &filter.namespace { (trail(namespace, filter.job.as_deref())) }
        h1 { "Journal" }
        section.card {
            @if actions.is_empty() { p.quiet { "Nothing has been started here yet." } } @else { (entries(&actions)) }
            @if actions.len() == SHOWN as usize { p.quiet { "These are the latest " (SHOWN) " entries." } }
        }
    };
    Ok(Page { title: "Journal".to_owned(), body })
}

pub(super) fn entries(actions: &[ListedAction]) -> Markup {
    let rows = html! {
        @for action in actions {
            tr {
                td { (time(action.time)) }
                td { strong { (action.action) } }
                td { a href=(run_link(&action.namespace, action.instance_id)) { (action.job) ", instance " (action.instance_id) } }
                td { (action.actor.as_deref().unwrap_or("–")) }
                td.wide { (action.detail) }
            }
        }
    };
    table(&["Time (UTC)", "Action", "Run", "By", "Detail"], rows)
}
