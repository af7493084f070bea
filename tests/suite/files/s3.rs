//! What is particular to S3: credentials, globs, and uploads in parts.

use std::net::TcpListener;

use super::{convert, copy, job, sample};
use crate::support::{Bucket, Process, Workspace};

#[test]
fn a_glob_is_waited_for_and_read_and_a_large_file_goes_up_in_parts() {
    let Some(bucket) = Bucket::fresh() else { return };
    let workspace = Workspace::new().connection("store", bucket.url.as_str());
    let rows = |letter: &str| format!("{}\n", letter.repeat(49_999)).repeat(90);
    for (name, letter) in [("in/1.csv", "x"), ("in/2.csv", "y"), ("in/.3.csv", "z"), ("in/old/4.csv", "z")] {
        bucket.upload(name, &workspace.write("upload", format!("a\n{}", rows(letter))));
    }
    let file = |name| format!("connection: store, path: '{}'", bucket.path(name));
    let wait = format!("{{name: arrive, wait: {{file: {{{}}}}}}}", file("in/*.csv"));
    let manifest = job(&[wait, copy("copy", &file("in/*.csv"), &file("all.csv"), "", "partition: {files: {}}")]);
    workspace.run(&manifest).exits(0);
    assert!(bucket.get("all.csv").unwrap() == format!("a\n{}{}", rows("x"), rows("y")).as_bytes());
    workspace.spawn(&manifest, &["--run-id", "again"]).wait().exits(1).says("exists already");
}

#[test]
fn a_changed_object_stops_a_restart() {
    let Some(bucket) = Bucket::fresh() else { return };
    let workspace = Workspace::new().connection("store", bucket.url.as_str());
    let manifest =
        convert(&format!("connection: store, path: '{}'", bucket.path("in.csv")), "path: out.csv", "size: 1");
    bucket.upload("in.csv", &workspace.write("upload", "a,b\n1,2\n3;4\n"));
    workspace.run(&manifest).exits(1).says("line 3");
    bucket.upload("in.csv", &workspace.write("upload", "a,b\n1,2\n3,4\n"));
    workspace.run(&manifest).exits(1).says("has changed");
}

/// The test's own listener stands where the cloud's metadata service would.
#[test]
fn only_the_keys_that_are_given_are_used_and_none_is_shown() {
    let Some(bucket) = Bucket::fresh() else { return };
    let (workspace, metadata) = (Workspace::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    metadata.set_nonblocking(true).unwrap();
    bucket.upload("in.csv", &workspace.write("upload", sample(3)));
    let run = |connection: Option<String>, variables: &[(&str, &str)]| {
        let named = if connection.is_some() { "connection: store" } else { "" };
        let reader = format!("path: '{}', {named}", bucket.path("in.csv"));
        workspace.write("job.yaml", convert(&reader, "path: out.csv", "retry: {limit: 0}"));
        let mut command = workspace.command(&["run", "job.yaml"]);
        command.env_clear().envs(variables.iter().copied()).env("AWS_ENDPOINT_URL", bucket.endpoint());
        command.env("AWS_METADATA_ENDPOINT", format!("http://{}", metadata.local_addr().unwrap()));
        command.envs(connection.map(|url| ("TRANCHE_CONNECTION_STORE_URL", url)));
        Process::start(&mut command).wait()
    };
    let (key, secret) = (bucket.url.username(), bucket.url.password().unwrap());
    let keyless = bucket.url.as_str().replace(&format!("{key}:{secret}@"), "");
    run(None, &[]).exits(1).says("AWS_ACCESS_KEY_ID");
    run(Some(keyless.clone()), &[]).exits(1).says("credentials=platform");
    run(Some(format!("{keyless}&credentials=anonymous")), &[]).exits(1).says("403");
    run(Some(format!("{keyless}&tsl=true")), &[]).exits(1).says("\"tsl\"");
    let refused = run(Some(bucket.url.as_str().replace(secret, "wrong-Secret")), &[]).exits(1).says("403");
    assert!(!refused.stderr.contains("wrong-Secret") && !refused.stdout.contains("wrong-Secret"));
    assert!(metadata.accept().is_err());
    run(Some(format!("{keyless}&credentials=platform")), &[("AWS_TIMEOUT", "100ms")]).exits(1);
    assert!(std::iter::from_fn(|| metadata.accept().ok()).count() > 0);
    let keys = [("AWS_ACCESS_KEY_ID", key), ("AWS_SECRET_ACCESS_KEY", secret)];
    run(None, &keys).exits(0);
    assert_eq!(workspace.read("out.csv"), sample(3));
    assert!(metadata.accept().is_err());
}

#[test]
fn a_server_that_is_away_is_a_connection_error() {
    let closing = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("s3://key:secret@{}?tls=false&region=eu-west-1", closing.local_addr().unwrap());
    std::thread::spawn(move || closing.incoming().for_each(drop));
    let manifest = convert("connection: store, path: 's3://tranche/in.csv'", "path: out.csv", "retry: {limit: 0}");
    let outcome = Workspace::new().connection("store", &url).run(&manifest).exits(1);
    assert_eq!(outcome.status["failures"][0]["class"], "connection");
}
