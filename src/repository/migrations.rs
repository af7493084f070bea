//! Creates and upgrades the repository's tables.
//!
//! Migrations only add, so an older release can work in a newer one's tables, as after `helm rollback`.

use std::time::Duration;

use super::{
    RepositoryError, Result, Row, lock,
    pool::{Pool, Session},
    sequences,
};
use crate::db::{Connection, Dialect};

const MIGRATIONS: &[&str] = &[
    include_str!("../../migrations/0001_spring_batch.sql"),
    include_str!("../../migrations/0002_runs.sql"),
    include_str!("../../migrations/0003_schedules.sql"),
    include_str!("../../migrations/0004_history.sql"),
];

const LEDGER: &str = "CREATE TABLE IF NOT EXISTS tranche_migration (version BIGINT NOT NULL PRIMARY KEY)";

/// Applies what is missing, and gives the repository's UUID.
pub(super) async fn apply(pool: &Pool) -> Result<String> {
    let mut session = pool.session().await?;
    if applied(&mut session).await? < MIGRATIONS.len() {
        let _alone = loop {
            match lock::try_lock(pool.address(), "migrations").await? {
                Some(lock) => break lock,
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        };
        upgrade(&mut session).await?;
    }
    uuid(session).await
}

/// Gives the repository's UUID if nothing is missing, and changes nothing.
pub(super) async fn check(pool: &Pool) -> Result<String> {
    let mut session = pool.session().await?;
    let why = match applied(&mut session).await? {
        0 => "it has no tables of Tranche's",
        version if version < MIGRATIONS.len() => "it is of an older release; the operator or `tranche run` upgrades it",
        _ => return uuid(session).await,
    };
    Err(RepositoryError::Unusable(why.to_owned()))
}

async fn uuid(mut session: Session<'_>) -> Result<String> {
    let uuid = session.fetch("SELECT uuid FROM tranche_repository", &[]).await;
    Row::from(session.finish(uuid)?.concat()).text()
}

async fn applied(connection: &mut Connection) -> Result<usize> {
    match connection.fetch("SELECT version FROM tranche_migration", &[]).await {
        Err(error) if error.is_missing_table() => Ok(0),
        versions => Ok(versions?.len()),
    }
}

async fn upgrade(connection: &mut Connection) -> Result<()> {
    let (dialect, done) = (connection.dialect(), applied(connection).await?);
    if done == 0 && sequences::are_of_version_5(connection).await? {
        let advice = "migrate them to version 6, or give Tranche a schema of its own";
        return Err(RepositoryError::Unusable(format!("its BATCH_* tables are those of Spring Batch 5; {advice}")));
    }
    if dialect == Dialect::Sqlite {
        connection.script("PRAGMA journal_mode = WAL").await?;
    }
    connection.begin().await?;
    connection.script(LEDGER).await?;
    for statement in MIGRATIONS.iter().skip(done).flat_map(|migration| statements(migration, dialect)) {
        match connection.script(&statement).await {
            // MySQL commits each statement by itself, and has no IF NOT EXISTS for an index or a column.
            Err(error)
                if ["Duplicate key name", "Duplicate column name"]
                    .iter()
                    .any(|it| error.to_string().starts_with(it)) => {}
            result => result?,
        }
    }
    if done == 0 {
        sequences::create(connection).await?;
        connection.script("DELETE FROM tranche_repository").await?;
        let uuid = uuid::Uuid::new_v4().to_string();
        connection.execute("INSERT INTO tranche_repository (singleton, uuid) VALUES (1, ?)", &[uuid.into()]).await?;
    }
    for version in done + 1..=MIGRATIONS.len() {
        connection.execute("INSERT INTO tranche_migration (version) VALUES (?)", &[(version as i64).into()]).await?;
    }
    Ok(connection.commit().await?)
}

fn statements(migration: &str, dialect: Dialect) -> Vec<String> {
    let [timestamp, text, options, index] = match dialect {
        Dialect::Postgres | Dialect::Sqlite => ["TIMESTAMP", "TEXT", "", "CREATE INDEX IF NOT EXISTS"],
        Dialect::MySql | Dialect::MariaDb => {
            ["DATETIME(6)", "LONGTEXT", "ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin", "CREATE INDEX"]
        }
    };
    let code: Vec<&str> = migration.lines().filter(|line| !line.trim_start().starts_with("--")).collect();
    let words = [("{timestamp}", timestamp), ("{text}", text), ("{options}", options), ("CREATE INDEX", index)];
    let script =
        words.into_iter().fold(code.join("\n"), |script, (placeholder, word)| script.replace(placeholder, word));
    script.split(';').map(str::trim).filter(|statement| !statement.is_empty()).map(str::to_owned).collect()
}
