//! A connection's settings, and the classes of the client's errors.

use std::sync::{Mutex, PoisonError};

use percent_encoding::percent_decode_str;
use rdkafka::{
    ClientConfig, ClientContext,
    config::RDKafkaLogLevel,
    consumer::ConsumerContext,
    error::{KafkaError, RDKafkaErrorCode as Code},
};
use url::Url;

use crate::{
    api::{Credential, ErrorClass, kafka_options},
    connectors::{Context, Error, Result},
};

const DEFAULT_PORT: u16 = 9092;

/// What a reader and a writer share.
pub fn settings(context: &Context, name: &str) -> Result<ClientConfig> {
    let connection = context.connection(name)?;
    let invalid = |why: String| Error::fatal(format!("connection {name:?}: {why}"));
    let url = Url::parse(&context.url(connection)?).map_err(|error| invalid(format!("not a URL: {error}")))?;
    let options = kafka_options(&url).map_err(invalid)?;
    let credential = |which, in_url: Option<&str>| {
        let in_url = in_url.map(|text| percent_decode_str(text).decode_utf8_lossy().into_owned());
        context.credential(connection, which).or(in_url).filter(|text| !text.is_empty())
    };

    let mut config = ClientConfig::new();
    config.set("client.id", "tranche").set("allow.auto.create.topics", "false");
    // A statically linked OpenSSL would look for its certificates where the machine that built it had them.
    config.set("ssl.ca.location", "probe");
    if options.iter().any(|(option, _)| option.starts_with("ssl.")) {
        config.set("security.protocol", "SSL");
    }
    if let Some(username) = credential(Credential::Username, Some(url.username())) {
        config.set("security.protocol", "SASL_SSL").set("sasl.mechanism", "SCRAM-SHA-512");
        let password = credential(Credential::Password, url.password()).unwrap_or_default();
        config.set("sasl.username", username).set("sasl.password", password);
    }
    config.extend(options);
    let first = format!("{}:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or(DEFAULT_PORT));
    let servers = config.get("bootstrap.servers").map_or(first.clone(), |others| format!("{first},{others}"));
    config.set("bootstrap.servers", servers);
    Ok(config)
}

/// Hears what the client says beside the results of its calls. A call that is never answered only times out: the
/// reason, be it a wrong password, comes here.
#[derive(Default)]
pub struct Listener {
    cause: Mutex<Option<Error>>,
}

impl Listener {
    /// The worst that was heard since the last call.
    pub fn take_cause(&self) -> Option<Error> {
        self.cause.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl ClientContext for Listener {
    /// The errors that matter are returned, and reach the status.
    fn log(&self, _: RDKafkaLogLevel, _: &str, message: &str) {
        tracing::debug!("kafka: {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if matches!(error.rdkafka_error_code(), Some(Code::AllBrokersDown | Code::PartitionEOF)) {
            return;
        }
        let mut cause = self.cause.lock().unwrap_or_else(PoisonError::into_inner);
        if cause.as_ref().is_none_or(|earlier| earlier.class.is_some()) {
            *cause = Some(Error { message: reason.to_owned(), ..classify(&error) });
        }
    }
}

impl ConsumerContext for Listener {}

pub fn classify(error: &KafkaError) -> Error {
    let class = match error.rdkafka_error_code() {
        // All that a broker's restart, or a change of leader, can look like.
        Some(
            Code::BrokerTransportFailure
            | Code::AllBrokersDown
            | Code::Resolve
            | Code::OperationTimedOut
            | Code::TimedOutQueue
            | Code::MessageTimedOut
            | Code::RequestTimedOut
            | Code::NetworkException
            | Code::BrokerDestroy
            | Code::BrokerNotAvailable
            | Code::LeaderNotAvailable
            | Code::NotLeaderForPartition
            | Code::ReplicaNotAvailable
            | Code::UnknownPartition
            | Code::OffsetNotAvailable
            | Code::FencedLeaderEpoch
            | Code::UnknownLeaderEpoch
            | Code::KafkaStorageError
            | Code::NotEnoughReplicas
            | Code::NotEnoughReplicasAfterAppend
            | Code::CoordinatorLoadInProgress
            | Code::CoordinatorNotAvailable
            | Code::NotCoordinator,
        ) => Some(ErrorClass::Connection),
        // An idempotent producer that has lost its place is replaced by the next pass.
        Some(Code::Fatal | Code::PurgeQueue | Code::PurgeInflight) => Some(ErrorClass::Unavailable),
        Some(Code::MessageSizeTooLarge | Code::InvalidRecord | Code::InvalidTimestamp) => Some(ErrorClass::Rejected),
        _ => None,
    };
    Error { class, ..Error::fatal(error) }
}
