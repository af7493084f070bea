//! The outbox and its relay, with real receivers.

use std::{collections::BTreeSet, process::Command};

use serde_json::{Value, json};
use tranche::coordinator::Relay;

use super::{Office, at, batch_job};
use crate::{
    on_every_database,
    support::{
        Database, Workspace, assert_contains, block_on, host, output_of,
        receiver::Receiver,
        wait_until,
        web::{Answer, Web},
    },
};

/// An operator with the channel `ops`, whose Secret is in a folder.
struct Sender {
    office: Office,
    secrets: Workspace,
}

impl Sender {
    fn new(database: &Database, url: &str, mut settings: Value) -> Self {
        #[expect(deprecated, reason = "it is the binary's provider too")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        if settings["channels"].is_null() {
            settings["channels"] = json!([{"name": "ops"}]);
        }
        let sender = Self { office: Office::open(database, settings), secrets: Workspace::new() };
        sender.set_secret("ops", url);
        sender
    }

    fn set_secret(&self, channel: &str, url: &str) {
        self.secrets.write(&format!("{channel}/url"), format!("{url}\n"));
        self.secrets.write(&format!("{channel}/signingKey"), "whsec_c2lnbmluZyBrZXk=");
    }

    fn relay(&self) -> Relay {
        Relay::new(self.office.coordinator.clone(), self.office.settings.clone(), self.secrets.path("")).unwrap()
    }

    fn drain_at(&self, time: &str) {
        self.office.set_time(time);
        let relay = self.relay();
        block_on(async { relay.drain("ops").await.and(relay.tidy().await) }).unwrap();
    }

    /// Runs a job that fails with this message, and tells each channel.
    fn fail(&self, message: &str, channels: &[&str]) {
        let notifications: Vec<Value> = channels.iter().map(|channel| json!({"channel": channel})).collect();
        let steps = json!([{"name": "audit", "check": {"rule": "false", "message": message}}]);
        let spec = json!({"runId": uuid::Uuid::new_v4().to_string(), "steps": steps, "notifications": notifications});
        self.office.reconcile(&batch_job(spec, at("2026-03-01T00:00")));
    }
}

on_every_database!(an_event_is_tried_until_it_arrives_or_is_dead_and_then_cleaned_up);

fn an_event_is_tried_until_it_arrives_or_is_dead_and_then_cleaned_up(database: &Database) {
    let receiver = Receiver::start();
    let sender = Sender::new(database, &receiver.url, json!({"attempts": 3, "backoff": "1m", "maxBackoff": "90s"}));
    let row = || database.text("SELECT state, attempts FROM tranche_outbox");
    receiver.set_failing(true);
    sender.fail("no balance", &["ops"]);
    for (time, expected) in [
        ("00:00:00", "pending|1"),
        ("00:00:29", "pending|1"),
        ("00:01:00", "pending|2"),
        ("00:02:30", "dead|3"),
        ("09:00:00", "dead|3"),
    ] {
        sender.drain_at(&format!("2026-03-01T{time}"));
        assert_eq!(row(), expected, "at {time}");
    }
    let outbox =
        |flags: &[&str]| sender.secrets.tranche(&[&["outbox", "--repository", &database.url], flags].concat()).exits(0);
    outbox(&[]).says("shop/job").says("dead").says("the receiver answered 503");
    assert_eq!(outbox(&["--limit", "0"]).stdout, "");
    receiver.set_failing(false);
    outbox(&["--retry"]).says("again: 1");
    sender.drain_at("2026-03-02T00:00");
    outbox(&[]).says("No notification");

    let ids: Vec<Value> = receiver.requests().iter().map(|request| request.json()["id"].clone()).collect();
    assert_eq!(ids, vec![json!(database.text("SELECT id FROM tranche_outbox")); 4]);
    sender.drain_at("2026-03-08T23:59");
    assert_eq!(row(), "delivered|1");
    sender.drain_at("2026-03-09T00:01");
    assert_eq!(database.count("tranche_outbox"), 0);
}

on_every_database!(relays_share_the_work_and_take_over_from_one_that_died);

fn relays_share_the_work_and_take_over_from_one_that_died(database: &Database) {
    let receiver = Receiver::start();
    let senders = [(); 2].map(|()| Sender::new(database, &receiver.url, json!({})));
    (0..8).for_each(|_| senders[0].fail("late", &["ops"]));
    let lease = senders[0].office.coordinator.repository().outbox_lease(
        "ops",
        at("2026-03-01T00:00"),
        at("2026-03-01T00:00:15"),
    );
    block_on(lease).unwrap().unwrap();

    let relays = senders.each_ref().map(Sender::relay);
    block_on(futures::future::try_join_all(relays.iter().map(|relay| relay.drain("ops")))).unwrap();
    assert_eq!(receiver.requests().len(), 7);
    senders[1].drain_at("2026-03-01T00:00:15");
    let ids: BTreeSet<String> = receiver.requests().iter().map(|request| request.json()["id"].to_string()).collect();
    assert_eq!((ids.len(), receiver.requests().len()), (8, 8));
}

/// K14.
#[test]
fn two_relays_draw_different_delays() {
    let receiver = Receiver::start();
    receiver.set_failing(true);
    let [first, second] = [(); 2].map(|()| {
        let database = Database::sqlite();
        let sender = Sender::new(&database, &receiver.url, json!({"backoff": "1h"}));
        sender.fail("late", &["ops"]);
        sender.drain_at("2026-03-01T00:00");
        database.text("SELECT next_attempt_at FROM tranche_outbox WHERE attempts = 1")
    });
    assert_ne!(first, second);
    for next in [first, second] {
        assert!((at("2026-03-01T00:30")..=at("2026-03-01T01:00")).contains(&at(&next)), "{next}");
    }
}

#[test]
fn a_webhook_gets_a_signed_cloud_event() {
    let (database, receiver) = (Database::sqlite(), Receiver::start());
    let sender = Sender::new(&database, &receiver.url, json!({}));
    sender.fail("no balance", &["ops"]);
    sender.drain_at("2026-03-01T00:01");
    let [request] = &receiver.requests()[..] else { panic!("{:?}", receiver.requests()) };
    let header = |name: &str| request.headers[name].as_str();
    assert_eq!([header("content-type"), header("webhook-timestamp")], ["application/cloudevents+json", "1772323260"]);
    let fields = ["specversion", "id", "type", "source", "time"].map(|field| request.json()[field].clone());
    let source = "/apis/tranche.dev/v1alpha1/namespaces/shop/batchjobs/job";
    assert_eq!(fields, ["1.0", header("webhook-id"), "dev.tranche.Failed", source, "2026-03-01T00:00:00Z"]);
    assert_contains(request.json()["data"]["message"].as_str().unwrap(), "no balance");

    let signed = sender.secrets.write("signed", format!("{}.1772323260.{}", header("webhook-id"), request.body));
    let script = r#"openssl dgst -sha256 -hmac 'signing key' -binary "$0" | openssl base64"#;
    let expected = output_of(Command::new("sh").args(["-c", script]).arg(signed));
    assert_eq!(header("webhook-signature"), format!("v1,{}", expected.trim()));
}

#[test]
fn error_text_stays_text_in_slack() {
    let (database, receiver) = (Database::sqlite(), Receiver::start());
    let sender = Sender::new(&database, &receiver.url, json!({"channels": [{"name": "ops", "type": "slack"}]}));
    sender.fail("<!channel> *a* & <https://example.com|b>", &["ops"]);
    sender.drain_at("2026-03-01T00:00");
    let message = &receiver.requests()[0].json();
    assert_eq!(message["mrkdwn"], false);
    assert_contains(message["text"].as_str().unwrap(), "Failed: shop/job\n");
    assert_contains(message["text"].as_str().unwrap(), "&lt;!channel&gt; *a* &amp; &lt;https://example.com|b&gt;");
}

#[test]
fn a_dead_webhook_delays_nothing_else_and_its_url_is_not_stored() {
    let (database, receiver) = (Database::sqlite(), Receiver::start());
    let channels = ["silent", "refusing", "secretless", "ops"];
    let settings = json!({"timeout": "1d", "channels": channels.map(|name| json!({"name": name}))});
    let sender = Sender::new(&database, &receiver.url, settings);
    let silent = std::net::TcpListener::bind((host(), 0)).unwrap();
    sender.set_secret("silent", &format!("http://{}/", silent.local_addr().unwrap()));
    // Nobody has signed this one's certificate.
    sender.set_secret("refusing", &format!("{}/s3cret", Web::secure(|_| Answer::ok()).0.url));
    (0..3).for_each(|_| sender.fail("late", &channels));

    let relay = sender.relay();
    let running = block_on(async { tokio::spawn(async move { relay.run().await }).abort_handle() });
    wait_until("the other channels", || {
        receiver.requests().len() == 3 && database.count("tranche_outbox WHERE last_error IS NOT NULL") == 6
    });
    running.abort();
    let errors = database.lines("SELECT last_error FROM tranche_outbox").concat();
    assert_contains(&errors, "Secret is missing");
    assert!(!errors.contains("s3cret"), "{errors}");
}

#[test]
fn a_job_reaches_only_the_channels_of_its_namespace() {
    let (database, receiver) = (Database::sqlite(), Receiver::start());
    let channels = json!([{"name": "ops", "namespaces": ["shop"]}, {"name": "payroll", "namespaces": ["hr"]}]);
    Sender::new(&database, &receiver.url, json!({"channels": channels})).fail("late", &["ops", "payroll", "absent"]);
    assert_eq!(database.text("SELECT aggregatetype FROM tranche_outbox"), "ops");

    Sender::new(&database, &receiver.url, json!({"channels": [], "attempts": 1})).drain_at("2026-03-01T00:00");
    assert_eq!(
        database.text("SELECT state, last_error FROM tranche_outbox"),
        "dead|the namespace no longer has this channel"
    );
}

#[test]
fn what_is_written_for_an_external_relay_is_never_sent_by_the_built_in_one() {
    let (database, receiver) = (Database::sqlite(), Receiver::start());
    let [external, builtin] =
        ["external", "builtin"].map(|relay| Sender::new(&database, &receiver.url, json!({"relay": relay})));
    external.fail("first", &["ops"]);
    builtin.drain_at("2026-03-01T00:00");
    let row = database.text("SELECT aggregatetype, aggregateid, type, id = payload ->> 'id' FROM tranche_outbox");
    assert_eq!(row, "ops|shop/job|dev.tranche.Failed|1");
    builtin.fail("second", &["ops"]);
    external.drain_at("2026-04-01T00:00");
    assert_eq!((receiver.requests().len(), database.text("SELECT state FROM tranche_outbox").as_str()), (0, "pending"));
}

#[test]
fn a_change_of_state_is_not_stored_without_its_event() {
    let database = Database::sqlite();
    let sender = Sender::new(&database, "", json!({}));
    database.execute("CREATE TRIGGER refuse BEFORE INSERT ON tranche_outbox BEGIN SELECT RAISE(ABORT, 'full'); END");
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| sender.fail("late", &["ops"]))).is_err());
    assert_eq!(database.text("SELECT STATUS FROM BATCH_JOB_EXECUTION"), "STARTED");
}
