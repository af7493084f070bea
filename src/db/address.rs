//! Where a database is, and how to log in. No message from here quotes any part of a URL that it refuses.

use std::fmt;
use std::path::Path;

use sqlx::ConnectOptions;
use sqlx::mysql::MySqlConnectOptions;
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use url::Url;

use super::DbError;

// The drivers pass over options that they do not know, so a misspelt `sslmode` would leave TLS unchecked.
const POSTGRES_OPTIONS: &[&str] = &[
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
];
const MYSQL_OPTIONS: &[&str] = &["ssl-mode", "sslmode", "ssl-ca", "ssl-cert", "ssl-key", "socket", "collation"];

#[derive(Clone)]
pub(super) enum Options {
    Postgres(Box<PgConnectOptions>),
    MySql(Box<MySqlConnectOptions>),
    Sqlite(Box<SqliteConnectOptions>),
}

#[derive(Clone)]
pub struct Address {
    pub(super) options: Options,
    pub(super) read_only: bool,
}

impl Address {
    pub fn parse(url: &str) -> Result<Address, DbError> {
        let url = url.trim();
        let options = match url.split_once(':').map(|(scheme, _)| scheme) {
            Some("postgres" | "postgresql") => {
                let options: PgConnectOptions = server_options(url, POSTGRES_OPTIONS)?;
                let name = options.get_application_name().unwrap_or("tranche").to_owned();
                Options::Postgres(Box::new(options.application_name(&name)))
            }
            Some("mysql" | "mariadb") => Options::MySql(Box::new(server_options(url, MYSQL_OPTIONS)?)),
            Some("sqlite") => Options::Sqlite(Box::new(sqlite_options(url)?)),
            _ => return Err(invalid("it must start with postgres://, mysql:// or sqlite:")),
        };
        Ok(Address { options, read_only: false })
    }

    /// Replaces the URL's user name or password. SQLite has neither.
    pub fn with_credentials(mut self, username: Option<&str>, password: Option<&str>) -> Address {
        match &mut self.options {
            Options::Postgres(options) => {
                **options = username.into_iter().fold((**options).clone(), PgConnectOptions::username);
                **options = password.into_iter().fold((**options).clone(), PgConnectOptions::password);
            }
            Options::MySql(options) => {
                **options = username.into_iter().fold((**options).clone(), MySqlConnectOptions::username);
                **options = password.into_iter().fold((**options).clone(), MySqlConnectOptions::password);
            }
            Options::Sqlite(_) => {}
        }
        self
    }

    /// Lets SQLite create the file if it is missing.
    pub fn creating(mut self) -> Address {
        if let Options::Sqlite(options) = &mut self.options {
            **options = options.clone().create_if_missing(true);
        }
        self
    }

    /// Has the database itself refuse every write.
    pub fn read_only(mut self) -> Address {
        self.read_only = true;
        self
    }

    pub fn sqlite_path(&self) -> Option<&Path> {
        match &self.options {
            Options::Sqlite(options) => Some(options.get_filename()),
            _ => None,
        }
    }
}

fn server_options<O: ConnectOptions>(url: &str, known: &[&str]) -> Result<O, DbError> {
    const ENCODE: &str = "percent-encode any of @ : / ? # % in the password";
    let url = Url::parse(url).map_err(|error| invalid(format!("{error}; {ENCODE}")))?;
    // An unencoded password spills into the parts that are shown in messages.
    if url.cannot_be_a_base() || url.fragment().is_some() || url.path().contains('@') {
        return Err(invalid(format!("its form is SCHEME://USER:PASSWORD@HOST:PORT/DATABASE; {ENCODE}")));
    }
    if url.query_pairs().any(|(name, _)| !known.contains(&&*name)) {
        return Err(invalid(format!("it has an option that is none of {}", known.join(", "))));
    }
    let options = O::from_url(&url).map_err(|_| invalid("one of its options has a value that it cannot take"))?;
    Ok(options.disable_statement_logging())
}

fn sqlite_options(url: &str) -> Result<SqliteConnectOptions, DbError> {
    let options: SqliteConnectOptions = url.parse().map_err(|_| invalid("its form is sqlite:PATH[?mode=ro|rw|rwc]"))?;
    if options.get_filename().as_os_str().is_empty() {
        return Err(invalid("it names no file"));
    }
    Ok(options.disable_statement_logging())
}

fn invalid(reason: impl fmt::Display) -> DbError {
    DbError::setup(format!("the database URL is not valid: {reason}"))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, user, host, port, database) = match &self.options {
            Options::Postgres(o) => ("postgres", o.get_username(), o.get_host(), o.get_port(), o.get_database()),
            Options::MySql(o) => ("mysql", o.get_username(), o.get_host(), o.get_port(), o.get_database()),
            Options::Sqlite(o) => return write!(f, "sqlite:{}", o.get_filename().display()),
        };
        write!(f, "{scheme}://{user}@{host}:{port}/{}", database.unwrap_or_default())
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_form_of_url_shows_its_password() {
        for url in [
            "postgres://app:hunter2@db/shop",
            "postgres://app@db/shop?password=hunter2",
            "postgres://app:12/hunter2@db/shop",
            "postgres://app:12?hunter2@db/shop",
            "postgres://app:hunter2#x@db/shop",
            "postgres:app:hunter2@db/shop",
            "mysql://app:hunter2/shop",
            "mysql://app:x@db/shop?ssl-mode=hunter2",
            "app:hunter2@db/shop",
            "hunter2",
        ] {
            let shown = format!("{:?}", Address::parse(url));
            assert!(!shown.contains("hunter2"), "{shown}");
        }
    }

    #[test]
    fn a_misspelt_option_is_refused() {
        let error = Address::parse("postgres://app@db/shop?ssl_mode=verify-full").unwrap_err();
        assert!(error.to_string().contains("sslmode"), "{error}");
    }
}
