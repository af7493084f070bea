//! The request that carries an event to each kind of channel.

use std::path::Path;

use anyhow::Context;
use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use reqwest::{Client, RequestBuilder, header::CONTENT_TYPE};
use serde_json::{Value as Json, json};
use sha2::Sha256;

use crate::{api::ChannelKind, repository::OutboxRow};

/// The Secret is read each time, so that a change to it needs no restart.
pub(super) async fn build(
    client: &Client,
    kind: ChannelKind,
    secret: &Path,
    row: &OutboxRow,
    now: Timestamp,
) -> anyhow::Result<RequestBuilder> {
    let url = url::Url::parse(&read(secret, "url").await?).context("the `url` in the channel's Secret is not a URL")?;
    let request = client.post(url);
    if kind == ChannelKind::Slack {
        return Ok(request.json(&slack_message(&row.payload)));
    }
    let (id, time, body) = (&row.id, now.as_second(), row.payload.to_string());
    let signature = sign(&read(secret, "signingKey").await?, &format!("{id}.{time}.{body}"))?;
    Ok(request
        .header(CONTENT_TYPE, "application/cloudevents+json")
        .header("webhook-id", id)
        .header("webhook-timestamp", time)
        .header("webhook-signature", signature)
        .body(body))
}

async fn read(secret: &Path, key: &str) -> anyhow::Result<String> {
    let text = tokio::fs::read_to_string(secret.join(key)).await.map(|text| text.trim().to_owned());
    text.ok()
        .filter(|text| !text.is_empty())
        .with_context(|| format!("the channel's Secret is missing, or has no `{key}`"))
}

/// As Standard Webhooks does.
fn sign(key: &str, content: &str) -> anyhow::Result<String> {
    let key = match key.strip_prefix("whsec_") {
        Some(encoded) => BASE64_STANDARD.decode(encoded).ok().context("`signingKey` is not base64 after whsec_")?,
        None => key.into(),
    };
    let hash = Hmac::<Sha256>::new_from_slice(&key)?.chain_update(content).finalize();
    Ok(format!("v1,{}", BASE64_STANDARD.encode(hash.into_bytes())))
}

/// With markup off and its three special characters escaped, no name or error can mention anyone or hide a link.
fn slack_message(event: &Json) -> Json {
    let [what, namespace, run, message] = ["/data/event", "/data/namespace", "/subject", "/data/message"]
        .map(|field| event.pointer(field).and_then(Json::as_str).unwrap_or_default());
    let text =
        format!("{what}: {namespace}/{run}\n{message}").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    json!({"text": text, "mrkdwn": false, "parse": "none", "unfurl_links": false, "unfurl_media": false})
}
