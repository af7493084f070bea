//! An empty database for one test, and a client that shares no code with the product's: every value is the
//! server's own text.

use std::ops::Deref;
use std::sync::Mutex;
use std::time::Duration;

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection, Row, SqliteConnection};
use tempfile::TempDir;
use url::Url;

use super::{block_on, service};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Postgres,
    MySql,
    MariaDb,
    Sqlite,
}

impl Kind {
    /// Its name in `scripts/services`.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(super) fn variable(self) -> String {
        format!("TRANCHE_TEST_{}", self.name().to_uppercase())
    }
}

/// A database that is dropped with this value. It derefs to a session of its own.
pub struct Database {
    pub kind: Kind,
    /// For a user with every right.
    pub url: String,
    session: Session,
    home: Home,
}

enum Home {
    Server { url: String, database: String },
    Folder { _removed_on_drop: TempDir },
}

impl Database {
    /// `None`, and the test is recorded as skipped, when no server of that kind is running.
    pub fn fresh(kind: Kind) -> Option<Database> {
        match kind {
            Kind::Sqlite => Some(Database::sqlite()),
            _ => Some(Database::on_server(kind, &service(&kind.variable())?)),
        }
    }

    pub fn sqlite() -> Database {
        let folder = TempDir::new().unwrap();
        let url = format!("sqlite:{}", folder.path().join("test.db").display());
        Database::open(Kind::Sqlite, url, Home::Folder { _removed_on_drop: folder })
    }

    pub(super) fn on_server(kind: Kind, server: &str) -> Database {
        let database = format!("test_{}", uuid::Uuid::new_v4().simple());
        Session::open(server).execute(&format!("CREATE DATABASE {database}"));
        let mut url = Url::parse(server).unwrap();
        url.set_path(&database);
        Database::open(kind, url.into(), Home::Server { url: server.into(), database })
    }

    fn open(kind: Kind, url: String, home: Home) -> Database {
        Database { kind, session: Session::open(&url), url, home }
    }

    /// Another connection, for a test that holds a transaction or a lock.
    pub fn session(&self) -> Session {
        Session::open(&self.url)
    }

    /// The URL with other credentials.
    pub fn url_as(&self, user: &str, password: &str) -> String {
        let mut url = Url::parse(&self.url).unwrap();
        url.set_username(user).unwrap();
        url.set_password(Some(password)).unwrap();
        url.into()
    }

    /// What must reach no log, status, event or table.
    pub fn password(&self) -> String {
        Url::parse(&self.url).unwrap().password().unwrap().into()
    }
}

impl Deref for Database {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.session.disconnect();
        if let Home::Server { url, database } = &self.home {
            let drop = match self.kind {
                Kind::Postgres => format!("DROP DATABASE {database} WITH (FORCE)"),
                _ => format!("SET lock_wait_timeout = 2; DROP DATABASE {database}"),
            };
            // A database that is left behind harms no other test, and goes with its server.
            let _ = Session::open(url).try_query(&drop);
        }
    }
}

/// One connection. It is made on first use, and again after the server has gone away.
pub struct Session {
    url: String,
    client: Mutex<Option<Client>>,
}

impl Session {
    pub fn open(url: &str) -> Session {
        Session { url: url.into(), client: Mutex::new(None) }
    }

    /// Runs one statement or several.
    #[track_caller]
    pub fn execute(&self, sql: &str) {
        self.query(sql);
    }

    /// The rows as text, with `NULL` for a null.
    #[track_caller]
    pub fn query(&self, sql: &str) -> Vec<Vec<String>> {
        match self.try_query(sql) {
            Ok(rows) => rows,
            Err(error) => panic!("{error}\nin: {sql}"),
        }
    }

    /// Each row as `a|b|c`, which is short to compare.
    #[track_caller]
    pub fn lines(&self, sql: &str) -> Vec<String> {
        self.query(sql).iter().map(|row| row.join("|")).collect()
    }

    /// The only row, as `a|b|c`.
    #[track_caller]
    pub fn text(&self, sql: &str) -> String {
        let mut lines = self.lines(sql);
        assert_eq!(lines.len(), 1, "expected one row from: {sql}");
        lines.remove(0)
    }

    #[track_caller]
    pub fn number(&self, sql: &str) -> i64 {
        self.text(sql).parse().unwrap()
    }

    /// `count(*)` of a table, which a `WHERE` may follow.
    #[track_caller]
    pub fn count(&self, from: &str) -> i64 {
        self.number(&format!("SELECT count(*) FROM {from}"))
    }

    pub fn try_query(&self, sql: &str) -> Result<Vec<Vec<String>>, sqlx::Error> {
        let mut slot = self.client.lock().unwrap();
        let held = slot.take();
        let (client, result) = block_on(async {
            let mut client = match held {
                Some(client) => client,
                None => Client::connect(&self.url).await?,
            };
            let result = client.query(sql).await;
            let alive = result.is_ok() || client.ping().await.is_ok();
            Ok::<_, sqlx::Error>((alive.then_some(client), result))
        })?;
        *slot = client;
        result
    }

    /// Closes the connection, which rolls back its transaction. Also for use after a restart of the server.
    pub fn disconnect(&self) {
        self.client.lock().unwrap().take();
    }
}

enum Client {
    Postgres(PgConnection),
    MySql(MySqlConnection),
    Sqlite(SqliteConnection),
}

impl Client {
    async fn connect(url: &str) -> Result<Client, sqlx::Error> {
        Ok(if let Some(path) = url.strip_prefix("sqlite:") {
            let options = SqliteConnectOptions::new()
                .filename(path)
                .create_if_missing(true)
                .busy_timeout(Duration::from_secs(60));
            Client::Sqlite(SqliteConnection::connect_with(&options).await?)
        } else if url.starts_with("mysql:") {
            Client::MySql(MySqlConnection::connect(url).await?)
        } else {
            Client::Postgres(PgConnection::connect(url).await?)
        })
    }

    async fn ping(&mut self) -> Result<(), sqlx::Error> {
        match self {
            Client::Postgres(client) => client.ping().await,
            Client::MySql(client) => client.ping().await,
            Client::Sqlite(client) => client.ping().await,
        }
    }

    /// Statements that are not prepared are answered in text, whatever the column's type.
    async fn query(&mut self, sql: &str) -> Result<Vec<Vec<String>>, sqlx::Error> {
        let statements = sqlx::raw_sql(AssertSqlSafe(sql));
        match self {
            Client::Postgres(client) => as_text(statements.fetch_all(client).await?),
            Client::MySql(client) => as_text(statements.fetch_all(client).await?),
            Client::Sqlite(client) => as_text(statements.fetch_all(client).await?),
        }
    }
}

fn as_text<R: Row>(rows: Vec<R>) -> Result<Vec<Vec<String>>, sqlx::Error>
where
    usize: sqlx::ColumnIndex<R>,
    String: for<'r> sqlx::Decode<'r, R::Database>,
{
    let cell = |row: &R, index| Ok(row.try_get_unchecked::<Option<String>, _>(index)?.unwrap_or_else(|| "NULL".into()));
    rows.iter().map(|row| (0..row.len()).map(|index| cell(row, index)).collect()).collect()
}
