//! What is around every page.

use std::sync::LazyLock;

use axum::{
    http::{StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::{Page, parts::link, session};
use crate::server::history::Refusal;

const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("live.js");

/// Only this style and this script may run, so markup that slipped into a page could still do nothing.
static POLICY: LazyLock<String> = LazyLock::new(|| {
    let [style, script] = [STYLE, SCRIPT].map(|text| STANDARD.encode(Sha256::digest(text)));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; img-src data:; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
});

pub(super) fn respond(page: Result<Page, Refusal>, namespace: Option<&str>, has_sessions: bool) -> Response {
    let status = page.as_ref().map_or_else(Refusal::status, |_| StatusCode::OK);
    let asks_for_token = has_sessions && status == StatusCode::UNAUTHORIZED;
    let page = match page {
        Ok(page) => page,
        Err(_) if asks_for_token => session::form(namespace),
        Err(refusal) => refused(&refusal),
    };
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (page.title) " · Tranche" }
                link rel="icon" href="data:,";
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    a.brand href=(link("./", [("namespace", namespace)])) { (logo()) "Tranche" }
                    @if !asks_for_token { (navigation(namespace, has_sessions)) }
                }
                main { (page.body) }
                @if !asks_for_token { script type="module" { (PreEscaped(SCRIPT)) } }
            }
        }
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY.as_str()),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    (status, headers, Html(document.into_string())).into_response()
}

fn navigation(namespace: Option<&str>, has_sessions: bool) -> Markup {
    html! {
        nav {
            a href=(link("./", [("namespace", namespace)])) { "Jobs" }
            a href=(link("journal", [("namespace", namespace)])) { "Journal" }
        }
        span #live role="status" {}
        form action="./" {
            input name="namespace" value=[namespace] placeholder="All namespaces" aria-label="Namespace";
        }
        @if has_sessions {
            form action="sign-out" method="post" { button { "Sign out" } }
        }
    }
}

fn logo() -> Markup {
    html! {
        svg width="18" height="18" viewBox="0 0 18 18" aria-hidden="true" {
            @for (y, width) in [(1, 18), (7, 13), (13, 8)] { rect y=(y) width=(width) height="4" rx="1.5" {} }
        }
    }
}

fn refused(refusal: &Refusal) -> Page {
    let title = refusal.status().canonical_reason().unwrap_or_default().to_owned();
    let body = html! {
        h1 { (title) }
        p.notice.Failed { (refusal) }
        @if matches!(refusal, Refusal::Forbidden(_)) { p { "To see another namespace, enter its name above." } }
    };
    Page { title, body }
}
