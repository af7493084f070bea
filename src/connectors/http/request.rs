//! Making requests of records.

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::{
    api::{ErrorClass, HttpCall, HttpMethod, HttpRole, SecretKeyRef, digest},
    connectors::{Body, Context, Error, RecordTemplate, Result, RowError},
    expr::Place,
    record::{Chunk, Schema, Value},
};

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

pub struct Request {
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Vec<u8>>,
    /// Of the records that it is for.
    pub origins: Vec<u32>,
}

pub struct Requests {
    url: RecordTemplate,
    /// Those that no record changes.
    fixed_headers: HeaderMap,
    headers: Vec<(HeaderName, RecordTemplate)>,
    key: Option<RecordTemplate>,
    body: Option<Body>,
}

impl Requests {
    pub fn new(context: &Context, call: &HttpCall, role: HttpRole, record: &Schema) -> Result<Self> {
        let variables = &context.assignment.variables;
        let template = |text: &str, place| RecordTemplate::new(text, place, record, variables);
        let takes_record = matches!(call.method(role), HttpMethod::Post | HttpMethod::Put | HttpMethod::Patch);
        let has_body = call.body.is_some() || call.batch || takes_record && role != HttpRole::Step;
        let body = has_body.then(|| Body::new(call.body.as_ref(), call.body_place(), record, variables)).transpose()?;
        let (mut fixed_headers, mut headers) = (HeaderMap::new(), Vec::new());
        for header in &call.headers {
            let name = HeaderName::try_from(&header.name).map_err(Error::fatal)?;
            if let Some(source) = &header.value_from {
                fixed_headers.append(name, secret_header(context, &source.secret_key_ref)?);
            } else {
                headers.push((name, template(header.value.as_deref().unwrap_or_default(), Place::Text)?));
            }
        }
        if has_body && !headers.iter().any(|(name, _)| name == CONTENT_TYPE) {
            fixed_headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        }
        let key = call.idempotency_key.as_deref().map(|key| template(key, Place::Text)).transpose()?;
        Ok(Self { url: template(&call.url, Place::Url)?, fixed_headers, headers, key, body })
    }

    /// The values that must reach no message.
    pub fn secrets(&self) -> Vec<String> {
        let secrets = self.fixed_headers.values().filter(|value| value.is_sensitive());
        secrets.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned()).collect()
    }

    pub fn for_record(&self, origin: u32, row: &[Value]) -> Result<Request> {
        let mut request = Request { origins: vec![origin], ..self.head(row)? };
        if let Some(key) = &self.key {
            request.headers.insert(IDEMPOTENCY_KEY, header_value(&IDEMPOTENCY_KEY, key.fill(row)?)?);
        }
        if let Some(body) = &self.body {
            body.write(row, request.body.insert(Vec::new()))?;
        }
        Ok(request)
    }

    /// One request for all rows but those that it adds to `errors`; None if that leaves no row.
    pub fn for_batch(&self, rows: &Chunk, errors: &mut Vec<RowError>) -> Result<Option<Request>> {
        // Only variables are in a batch's URL and headers.
        let (mut request, mut array, mut keys) = (self.head(&[])?, vec![b'['], Vec::new());
        for (row, origin) in rows.rows().zip(rows.origins()) {
            let key = self.key.as_ref().map(|key| key.fill(row)).transpose();
            match key.and_then(|key| self.body.iter().try_for_each(|body| body.write(row, &mut array)).map(|()| key)) {
                Ok(key) => {
                    array.push(b',');
                    keys.extend(key);
                    request.origins.push(*origin);
                }
                Err(error) => errors.push(error.of_row(*origin)?),
            }
        }
        // In place of the last comma.
        array.pop();
        array.push(b']');
        if self.key.is_some() {
            let key = digest(serde_json::json!(keys).to_string(), 32);
            request.headers.insert(IDEMPOTENCY_KEY, header_value(&IDEMPOTENCY_KEY, key)?);
        }
        Ok((!request.origins.is_empty()).then_some(Request { body: Some(array), ..request }))
    }

    fn head(&self, row: &[Value]) -> Result<Request> {
        let url = Url::parse(&self.url.fill(row)?).map_err(|error| Error::fatal(error).within("`url` is not a URL"))?;
        let mut headers = self.fixed_headers.clone();
        for (name, value) in &self.headers {
            headers.append(name, header_value(name, value.fill(row)?)?);
        }
        Ok(Request { url, headers, body: None, origins: Vec::new() })
    }
}

fn header_value(name: &HeaderName, text: String) -> Result<HeaderValue> {
    HeaderValue::from_bytes(text.as_bytes()).map_err(|_| {
        Error::new(ErrorClass::Data, format!("the header {name} would have a line break or a control character"))
    })
}

fn secret_header(context: &Context, secret: &SecretKeyRef) -> Result<HeaderValue> {
    let (variable, SecretKeyRef { name, key }) = (secret.variable(), secret);
    let text = context.variable(&variable).ok_or_else(|| {
        Error::fatal(format!("a header is in the Secret {name:?}; outside a cluster, give its {key:?} in {variable}"))
    })?;
    // A Secret that was made from a file ends with a line break.
    let mut value = HeaderValue::from_bytes(text.trim().as_bytes())
        .map_err(|_| Error::fatal(format!("{key:?} in the Secret {name:?} must be one line, to be a header")))?;
    value.set_sensitive(true);
    Ok(value)
}
