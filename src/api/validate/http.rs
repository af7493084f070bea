//! Checks an HTTP call.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;

use super::{
    Path,
    checker::{Checker, Scope},
};
use crate::{
    api::{Delivery, HttpCall, HttpRole, HttpStep, Step, body_template},
    expr::{Place, Template},
    record::{Timestamp, Value},
};

/// In a URL's outline, where a column is.
const COLUMN: &str = "\0";

static ORIGIN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^https?://([^/?#]+)").expect("the pattern is a valid literal"));

/// They say where a request goes and where it ends, so they are the client's to set.
const RESERVED_HEADERS: [&str; 3] = ["content-length", "transfer-encoding", "connection"];

impl Checker<'_> {
    pub(super) fn http_step(&mut self, path: &Path, step: &Step, http: &HttpStep, scope: &Scope) {
        let variables = self.http(path, step, &http.call, HttpRole::Step, http.delivery, scope);
        if step.partition.is_some() {
            self.uses_partition(&path.field("url"), &variables);
            if http.call.into.is_some() || http.call.status_into.is_some() {
                self.refuse(&path.field("into"), "partitions would overwrite each other's values");
            }
        }
    }

    /// Gives the names that the call uses.
    pub(super) fn http(
        &mut self,
        path: &Path,
        step: &Step,
        call: &HttpCall,
        role: HttpRole,
        delivery: Delivery,
        scope: &Scope,
    ) -> Vec<String> {
        let method = call.method(role);
        if role == HttpRole::Writer || !method.is_safe() {
            self.needs_at_least_once(path, delivery, &format!("an HTTP {method}"));
        }
        self.http_options(path, call, role);
        let mut names = self.url(&path.field("url"), &call.url, scope);
        names.extend(self.headers(path, step, call, scope));
        if let Some(column) = names.iter().find(|name| call.batch && scope.is_column(name)) {
            let message = format!("a batch has many records, so its URL and headers cannot use the column {column:?}");
            self.refuse(&path.field("batch"), message);
        }
        if let Some(body) = &call.body {
            names.extend(self.body(&path.field("body"), body, call.body_place(), scope));
        }
        if let Some(key) = &call.idempotency_key {
            let path = path.field("idempotencyKey");
            let used = self.template(&path, key, scope);
            if role != HttpRole::Step && !used.iter().any(|name| scope.is_column(name)) {
                self.refuse(&path, "names no column, so all records would have one key; write one as ${name}");
            }
        }
        names
    }

    fn http_options(&mut self, path: &Path, call: &HttpCall, role: HttpRole) {
        let (is_writer, is_json) = (role == HttpRole::Writer, call.body_place() == Place::Json);
        let sends_record = role != HttpRole::Step && call.body.is_none() && !call.method(role).is_safe();
        let mistakes = [
            ("into", is_writer && call.into.is_some(), "a writer keeps no response; use an `http` processor"),
            ("statusInto", is_writer && call.status_into.is_some(), "a writer keeps no status"),
            ("statusInto", call.into.is_some() && call.into == call.status_into, "must differ from `into`"),
            ("responseFormat", call.response_format.is_some() && call.into.is_none(), "needs `into`"),
            ("responseFormat", call.response_format.is_some() && call.batch, "a batch is always answered in JSON"),
            ("batch", call.batch && role == HttpRole::Step, "a step has no records; use a processor or a writer"),
            ("batch", call.batch && !is_json, "a batch is sent as JSON, so its Content-Type must say so"),
            ("headers", sends_record && !is_json, "a record is sent as JSON; another Content-Type needs a `body`"),
            ("acceptStatus", call.accept_status.iter().any(|it| !(200..600).contains(it)), "takes 200 to 599"),
        ];
        for (field, _, message) in mistakes.into_iter().filter(|(_, is_made, _)| *is_made) {
            self.refuse(&path.field(field), message);
        }
    }

    fn url(&mut self, path: &Path, text: &str, scope: &Scope) -> Vec<String> {
        let names = self.template(path, text, scope);
        let Ok(template) = Template::parse(text) else { return names };
        let outline = template.outline(|name| if scope.is_column(name) { COLUMN } else { "1" });
        let outline = if text.starts_with("${") { format!("http://{outline}") } else { outline };
        match ORIGIN.captures(&outline).map(|origin| origin.extract()) {
            None => self.refuse(path, "must start with http:// or https://, and a host"),
            Some((_, [host])) if host.contains(COLUMN) => {
                self.refuse(path, "a record cannot choose the host: its columns go in the path or the query");
            }
            Some((_, [host])) if host.contains('@') => {
                self.refuse(path, "would be stored with its password; send an Authorization header from a Secret");
            }
            Some((origin, _)) if text.starts_with(origin) => {
                self.accept(path, url::Url::parse(origin).map_err(|error| format!("not a URL: {error}")));
            }
            Some(_) => {}
        }
        names
    }

    fn headers(&mut self, parent: &Path, step: &Step, call: &HttpCall, scope: &Scope) -> Vec<String> {
        let mut names = Vec::new();
        for (path, header) in parent.each("headers", &call.headers) {
            match reqwest::header::HeaderName::try_from(&header.name) {
                Ok(name) if RESERVED_HEADERS.contains(&name.as_str()) => self.refuse(&path, "Tranche sets this header"),
                Ok(_) => {}
                Err(_) => self.refuse(&path.field("name"), format!("{:?} cannot be a header's name", header.name)),
            }
            match (&header.value, header.value_from.as_ref().map(|source| &source.secret_key_ref)) {
                (Some(value), None) if value.contains(['\r', '\n']) => self.refuse(&path, "must be on one line"),
                (Some(value), None) => names.extend(self.template(&path.field("value"), value, scope)),
                (None, Some(secret)) => {
                    let variable = secret.variable();
                    if step.secrets().any(|other| other != secret && other.variable() == variable) {
                        self.refuse(&path, format!("two Secrets of this step would both be {variable}; rename one"));
                    }
                }
                _ => self.refuse(&path, "a header needs either value or valueFrom"),
            }
        }
        names
    }

    /// Checks the template of a request's body or a message's value, and gives the names that it uses.
    pub(super) fn body(&mut self, path: &Path, body: &Json, place: Place, scope: &Scope) -> Vec<String> {
        let text = body_template(body);
        if place != Place::Json && !body.is_string() {
            self.refuse(path, "a map or a list is sent as JSON; for another Content-Type, write it as text");
        }
        // An instant suits every format.
        let example = Value::TimestampTz(Timestamp(0));
        let filled = Template::parse(&text).and_then(|template| template.fill(place, |_| Some(&example)));
        if let (Place::Json, Ok(filled)) = (place, filled) {
            let parsed = serde_json::from_str::<serde::de::IgnoredAny>(&filled);
            self.accept(path, parsed.map_err(|error| format!("is not JSON ({error}); fix it, or name its format")));
        }
        self.template(path, &text, scope)
    }
}
