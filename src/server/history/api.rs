//! The history over HTTP: `GET /v1/history/NAME?FIELDS` for each query.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{FromRequestParts, Query as Fields},
    http::{
        HeaderMap,
        header::{AUTHORIZATION, COOKIE},
        request::Parts,
    },
    response::{IntoResponse, Response},
    routing::get,
};

use super::{History, Query, Refusal, Tenancy, queries};
use crate::repository::{ExecutionFilter, JournalFilter, Repository};

pub const PATH: &str = "/v1/history";
/// The API server's proxy drops `Authorization`, so a token that comes through it is in this header.
pub const TOKEN_HEADER: &str = "x-tranche-token";
/// A browser's token. With this prefix no other host of the domain can set it.
pub(in crate::server) const TOKEN_COOKIE: &str = "__Host-tranche";

/// Whose history a request gets.
#[derive(Clone)]
pub enum Gate {
    /// One person's, whoever asks.
    Fixed(History),
    /// That of the bearer of the request's token.
    ByToken(Arc<Repository>, Arc<dyn Tenancy>),
}

impl Gate {
    pub(in crate::server) fn admit(&self, headers: &HeaderMap) -> Result<History, Refusal> {
        match self {
            Self::Fixed(history) => Ok(history.clone()),
            Self::ByToken(repository, tenancy) => {
                let token = token_of(headers).ok_or(Refusal::Unauthenticated)?.to_owned();
                Ok(History::Guarded { repository: repository.clone(), tenancy: tenancy.clone(), token })
            }
        }
    }
}

impl FromRequestParts<Gate> for History {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, gate: &Gate) -> Result<Self, Refusal> {
        gate.admit(&request.headers)
    }
}

pub fn token_of(headers: &HeaderMap) -> Option<&str> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let in_cookie = || {
        let mut cookies = header(COOKIE.as_str())?.split(';');
        cookies.find_map(|cookie| cookie.trim().strip_prefix(TOKEN_COOKIE)?.strip_prefix('='))
    };
    let bearer = || header(AUTHORIZATION.as_str())?.strip_prefix("Bearer ");
    bearer().or_else(|| header(TOKEN_HEADER)).or_else(in_cookie).filter(|token| !token.is_empty())
}

pub fn history_api(gate: Gate) -> Router {
    let routes = [
        route::<ExecutionFilter>,
        route::<queries::Jobs>,
        route::<queries::Calendar>,
        route::<queries::Volumes>,
        route::<queries::Instance>,
        route::<queries::Timeline>,
        route::<queries::Logs>,
        route::<queries::Letters>,
        route::<JournalFilter>,
    ];
    routes.into_iter().fold(Router::new(), |router, route| route(router)).with_state(gate)
}

fn route<Q: Query>(router: Router<Gate>) -> Router<Gate> {
    router.route(&format!("{PATH}/{}", Q::NAME), get(answer::<Q>))
}

async fn answer<Q: Query>(history: History, Fields(query): Fields<Q>) -> Result<Json<Q::Answer>, Refusal> {
    history.ask(&query).await.map(Json)
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status(), self.to_string()).into_response()
    }
}
