//! The test bed does what other tests rely on. A fault that is not really injected would let them pass unearned.

use crate::support::settlement::{self, Totals};
use crate::support::{Cut, Database, Kind, Proxy, Server, Session, wait_until};

crate::on_every_database!(the_settlement_data_is_the_same_everywhere);
crate::on_every_server!(the_proxy_cuts_a_commit_on_either_side_of_the_server, servers_offer_verifiable_tls);

#[test]
fn the_expected_settlement_is_the_published_one() {
    assert_eq!(
        settlement::expected(100_000),
        Totals { rows: 70_000, distinct_orders: 70_000, net_cents: 34_050_658_157 }
    );
}

fn the_settlement_data_is_the_same_everywhere(database: &Database) {
    settlement::create(database, 2500);
    assert_eq!(database.count("orders"), 2500);
    assert_eq!(
        database.text("SELECT * FROM orders WHERE order_id = 2402"),
        "2402|402|414.19|COMPLETED|2026-03-04 00:40:02"
    );
    assert_eq!(settlement::totals(database), settlement::expected(0));
}

fn the_proxy_cuts_a_commit_on_either_side_of_the_server(database: &Database) {
    database.execute("CREATE TABLE marks (mark int)");
    let proxy = Proxy::to(database);
    for (mark, cut) in [Cut::BeforeServer, Cut::AfterServer, Cut::InFlight].into_iter().enumerate() {
        proxy.cut_commit(0, cut);
        let session = Session::open(&proxy.url);
        session.execute(&format!("BEGIN; INSERT INTO marks VALUES ({mark})"));
        assert!(session.try_query("COMMIT").is_err());
    }
    wait_until("the commit in flight", || database.lines("SELECT mark FROM marks ORDER BY mark") == ["1", "2"]);
    assert_eq!(proxy.cuts(), 3);
}

fn servers_offer_verifiable_tls(database: &Database) {
    let authority = std::env::var("TRANCHE_TEST_CA").unwrap();
    let options = match database.kind {
        Kind::Postgres => format!("sslmode=verify-full&sslrootcert={authority}"),
        _ => format!("ssl-mode=verify_identity&ssl-ca={authority}"),
    };
    assert_eq!(Session::open(&format!("{}?{options}", database.url)).number("SELECT 1"), 1);
}

#[test]
fn a_server_keeps_its_commits_through_a_crash() {
    for server in [Kind::Postgres, Kind::MariaDb].into_iter().filter_map(Server::start) {
        let database = server.database();
        database.execute("CREATE TABLE marks (mark int); INSERT INTO marks VALUES (1)");
        server.crash();
        assert!(database.try_query("SELECT 1").is_err());
        server.recover();
        assert_eq!(database.count("marks"), 1);
    }
}
