//! The dashboard: pages rendered on the server from the history's answers. It changes nothing.
//!
//! Links are relative and names travel in the query string, so it works under any path prefix and with any name.

mod calendar;
mod durations;
mod frame;
mod graph;
mod job;
mod jobs;
mod journal;
mod letters;
mod parts;
mod run;
mod session;
mod timeline;

use axum::{
    Router,
    extract::{DefaultBodyLimit, FromRequestParts, Query as Fields, State},
    http::{HeaderMap, request::Parts},
    middleware::from_fn,
    response::Response,
    routing::{MethodRouter, get, post},
};
use maud::Markup;
use serde::{Deserialize, de::DeserializeOwned};

use super::history::{Gate, History, Refusal};

/// Only the sign-in form has a body.
const MAX_BODY_BYTES: usize = 16 << 10;

struct Page {
    title: String,
    body: Markup,
}

/// The `namespace` field of any page. Empty or missing, it stands for all namespaces.
#[derive(Default, Deserialize)]
struct Scope {
    namespace: Option<String>,
}

impl Scope {
    fn chosen(&self) -> Option<String> {
        self.namespace.clone().filter(|name| !name.is_empty())
    }
}

impl FromRequestParts<Gate> for Scope {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(request: &mut Parts, _: &Gate) -> Result<Self, Self::Rejection> {
        Ok(Fields::try_from_uri(&request.uri).map(|fields| fields.0).unwrap_or_default())
    }
}

pub fn dashboard(gate: Gate) -> Router {
    Router::new()
        .route("/", page(jobs::page))
        .route("/job", page(job::page))
        .route("/run", page(run::page))
        .route("/dead-letters", page(letters::page))
        .route("/journal", page(journal::page))
        .route("/sign-in", post(session::sign_in).layer(from_fn(session::refuse_other_sites)))
        .route("/sign-out", post(session::sign_out).layer(from_fn(session::refuse_other_sites)))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(gate)
}

fn page<Asked, Rendering>(render: fn(History, Asked) -> Rendering) -> MethodRouter<Gate>
where
    Asked: DeserializeOwned + Send + 'static,
    Rendering: Future<Output = Result<Page, Refusal>> + Send + 'static,
{
    get(
        async move |State(gate): State<Gate>,
                    headers: HeaderMap,
                    scope: Scope,
                    Fields(asked): Fields<Asked>|
                    -> Response {
            let page = async { render(gate.admit(&headers)?, asked).await };
            frame::respond(page.await, scope.chosen().as_deref(), matches!(gate, Gate::ByToken(..)))
        },
    )
}
