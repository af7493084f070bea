//! An HTTP call, as a step, a processor or a writer.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Delivery, Duration, Scalar, SecretKeyRef, VARIABLE_PATTERN, ValueFrom, environment_name};
use crate::expr::Place;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HttpStep {
    #[serde(flatten)]
    pub call: HttpCall,
    /// `atLeastOnce` accepts that a crash may repeat the request. Every method but GET and HEAD needs it.
    #[serde(default)]
    pub delivery: Delivery,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HttpCall {
    /// If not given: POST for a writer, a `body` or a `batch`, and otherwise GET.
    pub method: Option<HttpMethod>,
    /// With `${name}` for variables and the record's columns.
    pub url: String,
    /// Sent with every request.
    #[serde(default)]
    #[schemars(length(max = 100))]
    pub headers: Vec<HttpHeader>,
    /// Text, a map or a list, with `${name}` in it. If not given, POST, PUT and PATCH send the record as JSON.
    #[schemars(with = "Option<Scalar>")]
    pub body: Option<Json>,
    /// The longest that one call may take, to the end of its response; 30s if not given.
    pub timeout: Option<Duration>,
    /// The column that gets the response. For a step, the key in the job context.
    #[schemars(pattern(VARIABLE_PATTERN))]
    pub into: Option<String>,
    /// The column or key that gets the response's status.
    #[schemars(pattern(VARIABLE_PATTERN))]
    pub status_into: Option<String>,
    /// What `into` takes the response for; `json` if not given.
    pub response_format: Option<ResponseFormat>,
    /// A longer response is a `data` error; 1 MiB if not given, or 32 MiB with `batch`.
    #[schemars(range(min = 1, max = 1_073_741_824))]
    pub max_response_bytes: Option<u32>,
    /// Statuses that count as success, beside 200 to 299.
    #[serde(default)]
    pub accept_status: Vec<u16>,
    /// The most calls a second, for all of the step's partitions together.
    #[schemars(range(min = 0.001))]
    pub rate_limit: Option<f64>,
    /// The `Idempotency-Key` header, with `${name}` for what tells one record from another.
    pub idempotency_key: Option<String>,
    /// Sends a whole chunk in one request, as a JSON array.
    #[serde(default)]
    pub batch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum HttpMethod {
    Get,
    Head,
    Post,
    Put,
    Patch,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HttpHeader {
    /// The header's name.
    pub name: String,
    /// Its value, with `${name}` for variables and the record's columns.
    pub value: Option<String>,
    /// The Secret that holds its value.
    pub value_from: Option<ValueFrom>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ResponseFormat {
    Json,
    Text,
}

/// Where in a job a call is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HttpRole {
    Step,
    Processor,
    Writer,
}

impl HttpCall {
    pub fn method(&self, role: HttpRole) -> HttpMethod {
        let sends = role == HttpRole::Writer || self.batch || self.body.is_some();
        self.method.unwrap_or(if sends { HttpMethod::Post } else { HttpMethod::Get })
    }

    /// How values are escaped in the body, by its `Content-Type`.
    pub fn body_place(&self) -> Place {
        let header = self.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-type"));
        let media_type = header.and_then(|header| header.value.as_deref()).unwrap_or("json").to_lowercase();
        let kinds = [("json", Place::Json), ("x-www-form-urlencoded", Place::Form), ("xml", Place::Xml)];
        kinds.into_iter().find(|(word, _)| media_type.contains(word)).map_or(Place::Text, |(_, place)| place)
    }

    pub fn secrets(&self) -> impl Iterator<Item = &SecretKeyRef> {
        self.headers.iter().filter_map(|header| Some(&header.value_from.as_ref()?.secret_key_ref))
    }
}

impl HttpMethod {
    /// Whether a repeat of the request changes nothing.
    pub fn is_safe(self) -> bool {
        matches!(self, Self::Get | Self::Head)
    }
}

impl fmt::Display for HttpMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl SecretKeyRef {
    /// The environment variable in which a worker finds a header's Secret.
    pub fn variable(&self) -> String {
        format!("TRANCHE_SECRET_{}", environment_name(&format!("{}_{}", self.name, self.key)))
    }
}

/// The template of a body that was written as text, or as a map or a list.
pub fn body_template(body: &Json) -> String {
    body.as_str().map_or_else(|| json_template(body), str::to_owned)
}

/// A string that is just one `${name}` loses its quotes, so that the value keeps its type.
fn json_template(value: &Json) -> String {
    match value {
        Json::String(text) if text.starts_with("${") && text.find('}') == Some(text.len() - 1) => text.clone(),
        Json::Array(items) => format!("[{}]", items.iter().map(json_template).collect::<Vec<_>>().join(",")),
        Json::Object(fields) => {
            let field = |(name, value): (&String, _)| format!("{}:{}", Json::from(&**name), json_template(value));
            format!("{{{}}}", fields.iter().map(field).collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    }
}
