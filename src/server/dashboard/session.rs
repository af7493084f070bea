//! A browser's token, in a cookie. The cookie proves nothing by itself: each query has it reviewed like any other.

use axum::{
    Form,
    extract::Request,
    http::{StatusCode, header::SET_COOKIE},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use maud::html;
use serde::Deserialize;

use super::{Page, parts::link};
use crate::server::history::TOKEN_COOKIE;

const ATTRIBUTES: &str = "Path=/; Secure; HttpOnly; SameSite=Strict";

#[derive(Deserialize)]
pub(super) struct Credentials {
    token: String,
    namespace: Option<String>,
}

pub(super) fn form(namespace: Option<&str>) -> Page {
    let body = html! {
        form.card.sign-in action="sign-in" method="post" {
            h1 { "Sign in" }
            p.quiet { "You see the namespaces whose BatchJobs you may read. " code { "tranche ui" } " needs no sign-in." }
            label { "Kubernetes token" input name="token" type="password" required autocomplete="off"; }
            label { "Namespace" input name="namespace" value=[namespace] placeholder="All namespaces"; }
            button { "Sign in" }
        }
    };
    Page { title: "Sign in".to_owned(), body }
}

/// Another site's form could sign a browser out, or in with a token of that site's choosing.
pub(super) async fn refuse_other_sites(request: Request, next: Next) -> Response {
    match request.headers().get("sec-fetch-site") {
        Some(site) if site != "same-origin" => {
            (StatusCode::FORBIDDEN, "this form must come from the dashboard's own page").into_response()
        }
        _ => next.run(request).await,
    }
}

pub(super) async fn sign_in(Form(Credentials { token, namespace }): Form<Credentials>) -> impl IntoResponse {
    // No bearer token has other characters, and these could end the cookie's value.
    let token = token.replace(|letter: char| !letter.is_ascii_alphanumeric() && !"-._~+/=:".contains(letter), "");
    let cookie = format!("{TOKEN_COOKIE}={token}; {ATTRIBUTES}");
    ([(SET_COOKIE, cookie)], Redirect::to(&link("./", [("namespace", namespace.as_deref())])))
}

pub(super) async fn sign_out() -> impl IntoResponse {
    ([(SET_COOKIE, format!("{TOKEN_COOKIE}=; Max-Age=0; {ATTRIBUTES}"))], Redirect::to("./"))
}
