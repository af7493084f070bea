//! Sending one request, and giving each way in which it can fail its class.

use std::time::Duration;

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::{Client, Method, StatusCode, header::RETRY_AFTER, redirect};

use super::{pacer::Pause, request::Request};
use crate::{
    api::{self, ErrorClass, HttpCall, HttpMethod, abridge},
    connectors::{Error, Result},
};

const DEFAULT_TIMEOUT: api::Duration = api::Duration::seconds(30);
const DEFAULT_RESPONSE_BYTES: u32 = 1 << 20;
const DEFAULT_BATCH_RESPONSE_BYTES: u32 = 32 << 20;
const MAX_REDIRECTS: usize = 5;
/// A server that asks for a longer wait is closed for the day, and a pod should not sit that out.
const MAX_RETRY_AFTER: api::Duration = api::Duration::seconds(15 * 60);
const EXCERPT_BYTES: usize = 300;

pub struct Endpoint {
    client: Client,
    method: Method,
    timeout: api::Duration,
    max_response_bytes: usize,
    accepted: Vec<u16>,
    secrets: Vec<String>,
    pause: Pause,
}

/// A response whose status counts as success.
pub struct Response {
    pub status: StatusCode,
    pub body: Vec<u8>,
}

impl Endpoint {
    pub fn new(call: &HttpCall, method: HttpMethod, secrets: Vec<String>, pause: Pause) -> Result<Self> {
        let timeout = call.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let client = Client::builder()
            .user_agent(concat!("tranche/", env!("CARGO_PKG_VERSION")))
            .redirect(redirects(method))
            .referer(false)
            .timeout(timeout.0)
            .build()
            .map_err(|error| Error::fatal(causes(error)).within("cannot make an HTTP client"))?;
        let default_bytes = if call.batch { DEFAULT_BATCH_RESPONSE_BYTES } else { DEFAULT_RESPONSE_BYTES };
        Ok(Self {
            client,
            method: method.to_string().parse().map_err(Error::fatal)?,
            timeout,
            max_response_bytes: call.max_response_bytes.unwrap_or(default_bytes) as usize,
            accepted: call.accept_status.clone(),
            secrets,
            pause,
        })
    }

    /// Names a request in a message. The rest of its URL may hold a token, or columns that are redacted.
    pub fn describe(&self, request: &Request) -> String {
        format!("{} to {}", self.method, request.url.origin().ascii_serialization())
    }

    pub async fn send(&self, request: Request) -> Result<Response> {
        let mut outgoing = reqwest::Request::new(self.method.clone(), request.url);
        (*outgoing.headers_mut(), *outgoing.body_mut()) = (request.headers, request.body.map(Into::into));
        let mut response = self.client.execute(outgoing).await.map_err(|error| self.failure(error))?;
        let status = response.status();
        if status.is_success() || self.accepted.contains(&status.as_u16()) {
            return Ok(Response { status, body: self.read(&mut response).await? });
        }
        if let Some(wait) = retry_after(&response) {
            if wait > MAX_RETRY_AFTER.0 {
                let wait = api::Duration(wait);
                return Err(Error::fatal(format!(
                    "{status}, with a Retry-After of {wait}; restart the job after that"
                )));
            }
            self.pause.extend(wait);
        }
        let reason = match self.read(&mut response).await.unwrap_or_default() {
            _ if status.is_redirection() => ": the redirect leaves the host, drops the body or loops".to_owned(),
            body if body.is_empty() => String::new(),
            body => format!(": {}", self.excerpt(&body)),
        };
        Err(Error { class: class_of(status), ..Error::fatal(format!("{status}{reason}")) })
    }

    async fn read(&self, response: &mut reqwest::Response) -> Result<Vec<u8>> {
        let (mut body, most) = (Vec::new(), self.max_response_bytes);
        while let Some(part) = response.chunk().await.map_err(|error| self.failure(error))? {
            if body.len() + part.len() > most {
                let message = format!("the response is longer than the maxResponseBytes of {most}");
                return Err(Error::new(ErrorClass::Data, message));
            }
            body.extend_from_slice(&part);
        }
        Ok(body)
    }

    /// The start of what a server said, on one line, and without the secrets that it may have echoed.
    pub fn excerpt(&self, said: &[u8]) -> String {
        // The last word is the token of "Bearer TOKEN".
        let tokens = self.secrets.iter().filter_map(|secret| secret.split_whitespace().last());
        let text = tokens.fold(String::from_utf8_lossy(said).into_owned(), |text, token| text.replace(token, "***"));
        abridge(text.trim(), EXCERPT_BYTES).replace(char::is_control, " ")
    }

    fn failure(&self, error: reqwest::Error) -> Error {
        if error.is_timeout() {
            return Error::new(
                ErrorClass::Timeout,
                format!("no whole response within the timeout of {}", self.timeout),
            );
        }
        // The client tells these apart only in words.
        let (is_builder, message) = (error.is_builder(), causes(error));
        let says = |words: &[&str]| words.iter().any(|words| message.contains(words));
        if is_builder || says(&["invalid peer certificate", "corrupt message"]) {
            Error::fatal(message)
        } else if says(&["invalid HTTP", "message head is too large", "invalid content-length", "Invalid chunk"]) {
            Error::new(ErrorClass::Parse, message)
        } else {
            Error::new(ErrorClass::Connection, message)
        }
    }
}

/// Headers and records never go to another host. After a 301 or a 302 the client would ask again with GET and no
/// body, and a record that never arrived would pass for delivered.
fn redirects(method: HttpMethod) -> redirect::Policy {
    redirect::Policy::custom(move |attempt| {
        let stays = attempt.previous().iter().all(|earlier| earlier.origin() == attempt.url().origin());
        let loses_record = !method.is_safe() && matches!(attempt.status().as_u16(), 301 | 302);
        if stays && !loses_record && attempt.previous().len() <= MAX_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    })
}

fn class_of(status: StatusCode) -> Option<ErrorClass> {
    Some(match status.as_u16() {
        // Wrong credentials are the job's fault, and must not turn every record into a dead letter.
        401 | 407 => return None,
        408 | 504 => ErrorClass::Timeout,
        409 | 423 => ErrorClass::Conflict,
        501 | 505 => ErrorClass::Rejected,
        425 | 429 | 500.. => ErrorClass::Unavailable,
        _ => ErrorClass::Rejected,
    })
}

/// The header holds seconds, or a date.
fn retry_after(response: &reqwest::Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let time = DateTimeParser::new().parse_timestamp(text).ok()?;
        time.duration_since(Timestamp::now()).try_into().ok()
    })
}

fn causes(error: reqwest::Error) -> String {
    format!("{:#}", anyhow::Error::from(error.without_url()))
}
