//! A client for a bucket, from a connection's URL or the `AWS_*` variables.

use std::{sync::Arc, time::Duration};

use object_store::{
    ClientConfigKey, RetryConfig, StaticCredentialProvider,
    aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential},
};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use crate::{
    api::Credential,
    connectors::{Context, Error, Result},
};

#[derive(Default)]
struct Settings {
    endpoint: Option<String>,
    region: Option<String>,
    key_id: Option<String>,
    secret_key: Option<String>,
    credentials: Credentials,
}

#[derive(Default, PartialEq)]
enum Credentials {
    #[default]
    Keys,
    /// Whatever the cloud gives the pod or its node.
    Platform,
    Anonymous,
}

pub fn connect(context: &Context, connection: Option<&str>, bucket: &str) -> Result<AmazonS3> {
    let named = |name| Settings::of(context, name).map_err(|error| error.within(format_args!("connection {name:?}")));
    let settings = connection.map(named).transpose()?.unwrap_or_default();
    // The step's `retry` deals with an outage. These only hide a hiccup.
    let retry = RetryConfig { max_retries: 2, retry_timeout: Duration::from_secs(30), ..RetryConfig::default() };
    let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry);
    for (key, value) in [(Key::S3Endpoint, settings.endpoint), (Key::Region, settings.region)] {
        if let Some(value) = value {
            builder = builder.with_config(key, value);
        }
    }
    let endpoint = builder.get_config_value(&Key::S3Endpoint).or_else(|| builder.get_config_value(&Key::Endpoint));
    let is_plain = endpoint.is_some_and(|endpoint| endpoint.starts_with("http://"));
    builder = builder.with_config(Key::Client(ClientConfigKey::AllowHttp), is_plain.to_string());
    builder = match (settings.key_id, settings.secret_key, settings.credentials) {
        (Some(key_id), Some(secret_key), Credentials::Keys) => {
            let keys = AwsCredential { key_id, secret_key, token: None };
            builder.with_credentials(Arc::new(StaticCredentialProvider::new(keys)))
        }
        (None, None, Credentials::Anonymous) => builder.with_skip_signature(true),
        (None, None, Credentials::Platform) => builder,
        // With no keys, object_store would ask the cloud's metadata address, and act with the node's rights.
        (None, None, Credentials::Keys) if builder.get_config_value(&Key::AccessKeyId).is_some() => builder,
        _ => {
            return Err(Error::fatal(format!(
                "s3://{bucket} needs a `connection` with either an access key and its secret, or the option \
                 credentials=platform or credentials=anonymous; or else AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )));
        }
    };
    builder.build().map_err(|error| Error::fatal(error).within(format_args!("s3://{bucket}")))
}

impl Settings {
    fn of(context: &Context, name: &str) -> Result<Self> {
        let connection = context.connection(name)?;
        let url = Url::parse(&context.url(connection)?).ok().filter(|url| url.scheme() == "s3" && url.has_host());
        let url = url.filter(|url| url.path().len() <= 1).ok_or_else(|| {
            Error::fatal("its URL must name the server, as in s3://HOST:PORT; the bucket goes in the file's path")
        })?;
        let (mut settings, mut scheme) = (Self::default(), "https");
        for (option, value) in url.query_pairs() {
            match (&*option, &*value) {
                ("region", _) => settings.region = Some(value.into_owned()),
                ("tls", "true") => scheme = "https",
                ("tls", "false") => scheme = "http",
                ("credentials", "platform") => settings.credentials = Credentials::Platform,
                ("credentials", "anonymous") => settings.credentials = Credentials::Anonymous,
                _ => {
                    return Err(Error::fatal(format!(
                        "the option {option:?} is not one of region=NAME, tls=false, credentials=platform and \
                         credentials=anonymous"
                    )));
                }
            }
        }
        let credential = |which, in_url: &str| {
            let decoded = (!in_url.is_empty()).then(|| percent_decode_str(in_url).decode_utf8_lossy().into_owned());
            context.credential(connection, which).map(|text| text.trim().to_owned()).or(decoded)
        };
        Ok(Self {
            endpoint: Some(format!("{scheme}://{}", &url[Position::BeforeHost..Position::AfterPort])),
            key_id: credential(Credential::Username, url.username()),
            secret_key: credential(Credential::Password, url.password().unwrap_or_default()),
            ..settings
        })
    }
}
