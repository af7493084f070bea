//! A database's refusal: its own reason, and the class that decides whether to skip, retry or fail.

use sqlx::mysql::MySqlDatabaseError;
use sqlx::postgres::PgDatabaseError;

use crate::api::ErrorClass;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    UniqueViolation,
    /// Of CHECK or NOT NULL, on PostgreSQL.
    CheckViolation,
    /// One statement would upsert the same row twice.
    RepeatedKey,
    MissingTable,
    /// PostgreSQL could not settle the type of an argument, or found no function for it.
    ArgumentType,
    Other,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct DbError {
    class: Option<ErrorClass>,
    row: Option<usize>,
    pub(super) cause: Cause,
    message: String,
}

impl DbError {
    pub fn new(class: ErrorClass, message: impl Into<String>) -> DbError {
        DbError { class: Some(class), ..DbError::setup(message) }
    }

    /// A mistake in the job or the database's set-up, which no skip or retry can mend.
    pub fn setup(message: impl Into<String>) -> DbError {
        DbError { class: None, row: None, cause: Cause::Other, message: message.into() }
    }

    /// A value that cannot be carried.
    pub fn data(message: impl Into<String>) -> DbError {
        DbError::new(ErrorClass::Data, message)
    }

    /// Says what was being done, before the reason.
    pub fn context(self, context: impl std::fmt::Display) -> DbError {
        DbError { message: format!("{context}: {}", self.message), ..self }
    }

    pub(super) fn at_row(self, row: usize) -> DbError {
        DbError { row: Some(row), ..self }
    }

    /// Which of the rows of a COPY is to blame, if that is known.
    pub fn row(&self) -> Option<usize> {
        self.row
    }

    /// None if the job or the database's set-up is at fault.
    pub fn class(&self) -> Option<ErrorClass> {
        self.class
    }

    pub fn is_unique_violation(&self) -> bool {
        self.cause == Cause::UniqueViolation
    }

    pub fn is_check_violation(&self) -> bool {
        self.cause == Cause::CheckViolation
    }

    pub fn is_repeated_key(&self) -> bool {
        self.cause == Cause::RepeatedKey
    }

    pub fn is_missing_table(&self) -> bool {
        self.cause == Cause::MissingTable
    }
}

impl From<sqlx::Error> for DbError {
    fn from(error: sqlx::Error) -> DbError {
        use sqlx::Error;
        match error {
            Error::Database(error) => match (error.try_downcast_ref(), error.try_downcast_ref()) {
                (Some(error), _) => from_postgres(error),
                (_, Some(error)) => from_mysql(error),
                _ => from_sqlite(error.code().and_then(|code| code.parse().ok()).unwrap_or(0), error.message()),
            },
            // This is how rustls reports a certificate that it does not trust.
            Error::Io(error) if error.kind() == std::io::ErrorKind::InvalidData => DbError::setup(error.to_string()),
            Error::Io(error) if error.to_string().ends_with("not known") => DbError::setup("there is no such host"),
            Error::Io(_) | Error::Protocol(_) | Error::WorkerCrashed => {
                DbError::new(ErrorClass::Connection, error.to_string())
            }
            Error::Encode(error) | Error::Decode(error) => DbError::data(error.to_string()),
            _ => DbError::setup(error.to_string()),
        }
    }
}

fn class_of_sqlstate(state: &str) -> Option<ErrorClass> {
    match state.get(..2) {
        Some("23" | "44") => Some(ErrorClass::Constraint),
        Some("21" | "22") => Some(ErrorClass::Data),
        Some("40") => Some(ErrorClass::Conflict),
        Some("08") => Some(ErrorClass::Connection),
        _ => None,
    }
}

fn from_postgres(error: &PgDatabaseError) -> DbError {
    let class = match error.code() {
        // RAISE EXCEPTION, by which a trigger refuses a row.
        "P0001" => Some(ErrorClass::Constraint),
        "54000" => Some(ErrorClass::Data),
        "55P03" => Some(ErrorClass::Conflict),
        "57014" => Some(ErrorClass::Timeout),
        "57P01" | "57P02" | "57P05" | "25P03" | "25P04" => Some(ErrorClass::Connection),
        "57P03" | "53200" | "53300" => Some(ErrorClass::Unavailable),
        state => class_of_sqlstate(state),
    };
    let cause = match error.code() {
        "23505" => Cause::UniqueViolation,
        "23502" | "23514" => Cause::CheckViolation,
        "21000" => Cause::RepeatedKey,
        "42P01" => Cause::MissingTable,
        "42883" | "42725" | "42804" | "42P08" | "42P18" => Cause::ArgumentType,
        _ => Cause::Other,
    };
    // The detail of these two is the whole row, which may hold columns that the job redacts.
    let detail = error.detail().filter(|_| !matches!(error.code(), "23502" | "23514" | "44000"));
    let message = match detail.or(error.hint()) {
        Some(more) => format!("{} ({})", error.message(), more.trim_end_matches('.')),
        None => error.message().to_owned(),
    };
    // The context reads "COPY orders, line 12" or "COPY orders, line 12, column amount".
    let line = error.r#where().and_then(|context| context.rsplit_once("COPY ")?.1.split_once(", line "));
    let line = line.and_then(|(_, rest)| rest.split([',', ':']).next()?.parse::<usize>().ok());
    DbError { class, row: line.and_then(|line| line.checked_sub(1)), cause, message }
}

fn from_mysql(error: &MySqlDatabaseError) -> DbError {
    let class = match error.number() {
        // An ambiguous column has the state of a constraint, and a wrong number of columns that of bad data.
        1052 | 1136 | 1222 | 1241 | 1153 => None,
        // CHECK on MySQL, and SIGNAL in a trigger.
        3819 | 1644 => Some(ErrorClass::Constraint),
        1265 | 1366 | 1411 | 3988 => Some(ErrorClass::Data),
        1020 | 1205 | 1412 => Some(ErrorClass::Conflict),
        1317 | 1969 | 3024 => Some(ErrorClass::Timeout),
        1927 | 4031 => Some(ErrorClass::Connection),
        1040 | 1203 | 1226 | 1290 => Some(ErrorClass::Unavailable),
        _ => class_of_sqlstate(error.code().unwrap_or_default()),
    };
    let cause = match error.number() {
        1062 | 1586 => Cause::UniqueViolation,
        1146 => Cause::MissingTable,
        _ => Cause::Other,
    };
    DbError { class, row: None, cause, message: error.message().to_owned() }
}

fn from_sqlite(extended_code: u32, message: &str) -> DbError {
    const BUSY: u32 = 5;
    const LOCKED: u32 = 6;
    const TOO_BIG: u32 = 18;
    const CONSTRAINT: u32 = 19;
    const MISMATCH: u32 = 20;
    const CONSTRAINT_PRIMARY_KEY: u32 = 1555;
    const CONSTRAINT_UNIQUE: u32 = 2067;
    let class = match extended_code & 0xff {
        BUSY | LOCKED => Some(ErrorClass::Conflict),
        CONSTRAINT => Some(ErrorClass::Constraint),
        TOO_BIG | MISMATCH => Some(ErrorClass::Data),
        _ => None,
    };
    let cause = match extended_code {
        CONSTRAINT_PRIMARY_KEY | CONSTRAINT_UNIQUE => Cause::UniqueViolation,
        _ if message.starts_with("no such table") => Cause::MissingTable,
        _ => Cause::Other,
    };
    DbError { class, row: None, cause, message: message.to_owned() }
}
