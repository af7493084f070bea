//! How often a caller may ask.
//!
//! A token that has been served has an allowance of its own. Any other request costs a review by the API server, so
//! those share their address's allowance, and made-up tokens can starve neither the API server nor known callers.

use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use axum::{
    Router,
    extract::{ConnectInfo, Request, State},
    http::{StatusCode, header::RETRY_AFTER},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
};

use super::history::token_of;
use crate::api::digest;

#[derive(Clone, Copy)]
pub(super) struct Rate {
    pub per_second: u32,
    pub burst: u32,
}

/// A worker whose checkpoint is in the repository reports each chunk.
pub(super) const WORKERS: Rate = Rate { per_second: 1000, burst: 2000 };
pub(super) const PEOPLE: Rate = Rate { per_second: 20, burst: 200 };
const STRANGERS: Rate = Rate { per_second: 20, burst: 200 };
/// A caller that has been silent for this long is forgotten.
const MEMORY: Duration = Duration::from_secs(120);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Caller {
    Token(String),
    Address(IpAddr),
}

struct Limiter {
    rate: Rate,
    allowances: Mutex<Allowances>,
}

struct Allowances {
    /// When each caller's allowance will be whole again.
    refilled: HashMap<Caller, Instant>,
    pruned: Instant,
}

/// The router must be served with its connections' addresses.
pub(super) fn limited(router: Router, rate: Rate) -> Router {
    let allowances = Mutex::new(Allowances { refilled: HashMap::new(), pruned: Instant::now() });
    router.route_layer(from_fn_with_state(Arc::new(Limiter { rate, allowances }), limit))
}

async fn limit(
    State(limiter): State<Arc<Limiter>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let token = token_of(request.headers()).map(|token| Caller::Token(digest(token, 64)));
    let known = token.clone().filter(|token| limiter.allowances().refilled.contains_key(token));
    let (caller, rate) = known.map_or((Caller::Address(peer.ip()), STRANGERS), |token| (token, limiter.rate));
    if !limiter.allowances().take(caller, rate) {
        let message = format!("too many requests: the limit is {} a second", rate.per_second);
        return (StatusCode::TOO_MANY_REQUESTS, [(RETRY_AFTER, "1")], message).into_response();
    }
    let response = next.run(request).await;
    if let Some(token) = token.filter(|_| response.status().is_success()) {
        limiter.allowances().refilled.entry(token).or_insert_with(Instant::now);
    }
    response
}

impl Limiter {
    fn allowances(&self) -> MutexGuard<'_, Allowances> {
        self.allowances.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Allowances {
    fn take(&mut self, caller: Caller, rate: Rate) -> bool {
        let (now, cost) = (Instant::now(), Duration::from_secs(1) / rate.per_second);
        if self.pruned + MEMORY < now {
            self.refilled.retain(|_, refilled| now < *refilled + MEMORY);
            self.pruned = now;
        }
        let refilled = self.refilled.entry(caller).or_insert(now);
        let after = now.max(*refilled) + cost;
        let is_allowed = after <= now + cost * rate.burst;
        if is_allowed {
            *refilled = after;
        }
        is_allowed
    }
}
