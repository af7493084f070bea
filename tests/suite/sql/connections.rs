//! Logging in: TLS, credentials and `readOnly`.

use super::{is_mysql, reading};
use crate::support::copy::{self, Job};
use crate::support::{Database, Kind, Process, Workspace, service};

crate::on_every_server!(
    tls_follows_the_options_of_the_url,
    credentials_replace_those_of_the_url_and_a_wrong_one_is_not_shown,
);
crate::on_every_database!(a_read_only_connection_refuses_writers);
crate::on_databases!([postgres: Postgres], a_read_only_connection_refuses_a_query_that_writes);

const PASSWORD: &str = "p@ss/w#rd?";

/// A user with no rights but those granted. It is dropped with this value.
pub struct User<'a> {
    database: &'a Database,
    name: String,
}

impl User<'_> {
    pub fn create(database: &Database) -> User<'_> {
        let name = format!("u{}", &uuid::Uuid::new_v4().simple().to_string()[..20]);
        let identified = if is_mysql(database) { "IDENTIFIED BY" } else { "PASSWORD" };
        database.execute(&format!("CREATE USER {name} {identified} '{PASSWORD}'"));
        User { database, name }
    }

    pub fn grant(&self, tables: &[&str]) {
        for table in tables {
            self.database.execute(&format!("GRANT SELECT, INSERT, UPDATE ON {table} TO {}", self.name));
        }
    }

    pub fn workspace(&self) -> Workspace {
        Workspace::new().connection("db", &self.database.url_as(&self.name, PASSWORD))
    }
}

impl Drop for User<'_> {
    fn drop(&mut self) {
        if self.database.kind == Kind::Postgres {
            let _ = self.database.try_query(&format!("DROP OWNED BY {}", self.name));
        }
        let _ = self.database.try_query(&format!("DROP USER {}", self.name));
    }
}

fn tls_follows_the_options_of_the_url(database: &Database) {
    let Some(authority) = service("TRANCHE_TEST_CA") else { return };
    copy::create(database, 0);
    let (verify, root, disable) = match database.kind {
        Kind::Postgres => ("sslmode=verify-full", "sslrootcert", "sslmode=disable"),
        _ => ("ssl-mode=verify_identity", "ssl-ca", "ssl-mode=disabled"),
    };
    let version = match database.kind {
        Kind::Postgres => "coalesce(version, '') AS note FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
        Kind::MySql => {
            "variable_value AS note FROM performance_schema.session_status WHERE variable_name = 'Ssl_version'"
        }
        _ => "variable_value AS note FROM information_schema.session_status WHERE variable_name = 'Ssl_version'",
    };
    let run = |id: u32, options: &str| {
        let job = reading(&format!("SELECT {id} AS id, {version}"), "id").named(&format!("tls{id}"));
        Workspace::new().connection("db", &format!("{}?{options}", database.url)).run(&job.manifest())
    };
    run(1, &format!("{verify}&{root}={authority}")).exits(0);
    run(2, disable).exits(0);
    run(3, verify).exits(1).says("certificate");
    assert_eq!(database.lines("SELECT id, substr(note, 1, 3) FROM target ORDER BY id"), ["1|TLS", "2|"]);
}

fn credentials_replace_those_of_the_url_and_a_wrong_one_is_not_shown(database: &Database) {
    copy::create(database, 3).run(&Job::new().named("first").manifest()).exits(0);
    let user = User::create(database);
    user.grant(&["source", "target", "tranche_checkpoint"]);
    let workspace = Workspace::new();
    workspace.write("job.yaml", Job::new().manifest());
    let run = |password| {
        let connection = format!("db={}", database.url_as("nobody", "stale-secret"));
        let mut command = workspace.command(&["run", "job.yaml", "--connection", &connection]);
        command.env("TRANCHE_CONNECTION_DB_USERNAME", &user.name).env("TRANCHE_CONNECTION_DB_PASSWORD", password);
        Process::start(&mut command).wait()
    };
    let refused = run("wrong-secret").exits(1).says(if is_mysql(database) {
        "Access denied"
    } else {
        "password authentication failed"
    });
    assert!(!format!("{}{}", refused.stdout, refused.stderr).contains("-secret"));
    run(PASSWORD).exits(0);
    assert_eq!(database.count("target"), 6);
}

fn a_read_only_connection_refuses_writers(database: &Database) {
    let workspace = copy::create(database, 3).connection("copy", &database.url);
    let read_only = |job: Job| {
        job.manifest().replace("{name: db,", "{name: copy, url: 'sqlite:unused'}, {name: db, readOnly: true,")
    };
    workspace.run(&read_only(Job::new())).exits(2).says("is readOnly");
    let job = super::reading_with("SELECT * FROM source", "key: [id], mode: cursor");
    workspace.run(&read_only(job.writers(&["table: {connection: copy, name: target}"]))).exits(0);
    assert_eq!(database.count("target"), 3);
}

fn a_read_only_connection_refuses_a_query_that_writes(database: &Database) {
    let workspace = copy::create(database, 3);
    let step =
        "{name: look, check: {connection: db, query: DELETE FROM source WHERE id = 1 RETURNING id, rule: id > 0}}";
    let manifest = copy::manifest("look", step).replace("name: db,", "name: db, readOnly: true,");
    workspace.run(&manifest).exits(1).says("read-only transaction");
    assert_eq!(database.count("source"), 3);
}
