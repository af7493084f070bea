//! The examples that call an API, run as they are.

use std::process::Command;

use crate::support::{
    Database, Process, example, project_path, wait_for,
    web::{Answer, Web},
};

#[test]
fn bulk_notification_tells_each_subscriber_and_records_those_that_were_told() {
    let database = Database::sqlite();
    let (workspace, job) = example("bulk-notification", &database);
    let web = Web::start(|call| Answer::new(if call.json()["to"] == "nobody" { 422 } else { 202 }, ""));
    let (api, shop) = (format!("api={}/v1", web.url), format!("shop={}", database.url));
    workspace.write("job.yaml", job);
    let mut command = workspace.command(&["run", "job.yaml", "-o", "json", "-p", &api, "--connection", &shop]);
    let outcome = Process::start(command.env("TRANCHE_SECRET_MAIL_API_AUTHORIZATION", "Bearer abc")).wait().exits(0);
    assert_eq!(outcome.counts("notify"), [3, 2, 0, 1]);
    assert_eq!(database.lines("SELECT * FROM notified ORDER BY 2"), ["spring-sale|1", "spring-sale|2"]);
    let call = web.calls().into_iter().find(|call| call.headers["idempotency-key"] == "spring-sale-2").unwrap();
    assert_eq!((&*call.path, &*call.headers["authorization"]), ("/v1/messages", "Bearer abc"));
    assert_eq!(call.json()["text"], "Hello Bo \"B\" Berg, our sale starts today.");
}

#[test]
fn remote_chunking_has_the_pool_score_every_payment() {
    let database = Database::sqlite();
    let (workspace, job) = example("remote-chunking", &database);
    let scorer = project_path("examples/remote-chunking/scorer.py");
    let pool = Process::start(Command::new("python3").arg(scorer).args(["127.0.0.1", "0"]));
    let port = wait_for("the scorer", || pool.stdout().strip_suffix('\n')?.rsplit(' ').next().map(str::to_owned));
    let outcome = workspace.spawn(&job, &["-p", &format!("pool=http://127.0.0.1:{port}")]).wait().exits(0);
    assert_eq!(outcome.counts("score"), [4, 2, 1, 1]);
    assert_eq!(database.lines("SELECT * FROM risk ORDER BY 1"), ["1|12", "2|100"]);
}
