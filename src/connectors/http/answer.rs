//! What a response means for each of the records that it answers.

use serde_json::value::RawValue;

use super::endpoint::{Endpoint, Response};
use crate::{
    api::{ErrorClass, HttpCall, HttpRole, ResponseFormat},
    connectors::{Error, Result},
    record::{Column, Members, Type, Value},
};

/// The values that a call adds to its record, or None if the record is filtered out.
pub type Answer = Option<Vec<Value>>;

pub struct Answers {
    /// The type of `into`, if there is one.
    body: Option<Type>,
    keeps_status: bool,
    is_batch: bool,
    is_writer: bool,
    pub columns: Vec<Column>,
}

impl Answers {
    pub fn new(call: &HttpCall, role: HttpRole) -> Self {
        let kind = if call.response_format == Some(ResponseFormat::Text) { Type::String } else { Type::Json };
        let named = [(&call.into, kind), (&call.status_into, Type::Long)];
        Self {
            body: call.into.as_ref().map(|_| kind),
            keeps_status: call.status_into.is_some(),
            is_batch: call.batch,
            is_writer: role == HttpRole::Writer,
            columns: named.into_iter().filter_map(|(name, kind)| Some(Column::new(name.as_ref()?, kind))).collect(),
        }
    }

    /// One result for each of the `count` records that were sent.
    pub fn read(&self, endpoint: &Endpoint, response: &Response, count: usize) -> Result<Vec<Result<Answer>>> {
        let is_success = response.status.is_success();
        let alike = |body| Ok(vec![Ok(self.answer(body, response)); count]);
        let malformed = |wanted: &str| {
            Error::new(ErrorClass::Parse, format!("the response is not {wanted}: {}", endpoint.excerpt(&response.body)))
        };
        if !self.is_batch {
            let Some(kind) = self.body.filter(|_| !response.body.is_empty()) else { return alike(Value::Null) };
            return match str::from_utf8(&response.body).ok().and_then(|text| Value::parse(text, kind).ok()) {
                Some(body) => alike(body),
                // An accepted 404 often comes with a page for people.
                None if !is_success => alike(Value::Null),
                None => Err(malformed(if kind == Type::Json { "JSON" } else { "UTF-8" })),
            };
        }
        // A writer's server need not answer for each record.
        if !is_success || self.is_writer && !response.body.trim_ascii_start().starts_with(b"[") {
            return alike(Value::Null);
        }
        let entries = serde_json::from_slice::<Vec<&RawValue>>(&response.body).ok();
        match entries {
            Some(entries) if entries.len() == count => {
                Ok(entries.iter().map(|entry| self.entry(endpoint, entry.get(), response)).collect())
            }
            Some(entries) if self.is_writer && !entries.iter().any(|it| refusal(it.get()).is_some()) => {
                alike(Value::Null)
            }
            _ => Err(malformed(&format!("a JSON array with one entry for each of the {count} records"))),
        }
    }

    fn entry(&self, endpoint: &Endpoint, json: &str, response: &Response) -> Result<Answer> {
        match refusal(json) {
            Some(message) => Err(Error::new(ErrorClass::Rejected, endpoint.excerpt(message.as_bytes()))),
            None if json == "null" => Ok(None),
            None => Ok(self.answer(Value::Json(json.into()), response)),
        }
    }

    fn answer(&self, body: Value, response: &Response) -> Answer {
        let status = self.keeps_status.then(|| Value::Long(response.status.as_u16().into()));
        Some(self.body.map(|_| body).into_iter().chain(status).collect())
    }
}

fn refusal(json: &str) -> Option<String> {
    json.starts_with('{').then(|| serde_json::from_str::<Members>(json).ok()?.refusal())?
}
