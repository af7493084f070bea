//! The PostgreSQL driver.
//!
//! The server says which type it wants for each argument, and gets the value in that type's binary form. Types
//! with no [`PgType`] travel as text: the statement is rewritten, once, to cast them on the way in and out.

mod numeric;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;

use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgArgumentBuffer, PgArguments, PgConnectOptions, PgStatement, PgTypeInfo, PgTypeKind};
use sqlx::{Arguments, AssertSqlSafe, Column, ConnectOptions, Executor, PgConnection, Postgres, Row};
use sqlx::{SqlSafeStr, Statement};
pub(super) use wire::PgDecoder;
pub use wire::PgType;

use super::error::Cause;
use super::query::Argument;
use super::rows::Stream;
use super::{DbError, Query, ResultColumn};
use crate::record::{Type, Value};

/// The casts to try for a user's longs and strings, until the server accepts the statement. `date + bigint` and
/// `left(text, bigint)` do not exist; a string compares with an enum or a uuid only if it has no type, and can
/// be passed to `concat` only if it has one.
const TYPINGS: [(&str, Option<&str>); 4] =
    [("int8", None), ("int4", None), ("int8", Some("text")), ("int4", Some("text"))];

const MAX_PREPARED: usize = 256;

/// The server works on one piece while the next is encoded.
const COPY_PIECE_BYTES: usize = 128 << 10;

/// Has the server notice a client that has vanished, so that it frees the client's locks and ends its query.
const SETUP: &str = "SELECT pg_backend_pid(); SET client_min_messages = error; \
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3; \
    SELECT set_config('client_connection_check_interval', '2s', false) \
    WHERE current_setting('client_connection_check_interval', true) = '0' AND version() LIKE '%linux%'";

pub(super) struct Session {
    pub(super) raw: PgConnection,
    pub(super) in_transaction: bool,
    prepared: HashMap<String, Arc<Prepared>>,
}

struct Prepared {
    statement: PgStatement,
    columns: Vec<ResultColumn>,
}

impl Session {
    /// Also gives the server's id for the session.
    pub(super) async fn open(options: &PgConnectOptions, read_only: bool) -> Result<(Session, i64), DbError> {
        let mut raw = options.connect().await?;
        let mut setup = SETUP.to_owned();
        if read_only {
            setup.push_str("; SET default_transaction_read_only = on");
        }
        let id: i32 = raw.fetch_one(AssertSqlSafe(setup)).await?.try_get(0)?;
        Ok((Session { raw, in_transaction: false, prepared: HashMap::new() }, id.into()))
    }

    pub(super) async fn describe(&mut self, query: &Query) -> Result<Vec<ResultColumn>, DbError> {
        Ok(self.prepare(query).await?.columns.clone())
    }

    pub(super) async fn stream(&mut self, query: &Query) -> Result<Stream<'_, PgDecoder>, DbError> {
        let prepared = self.prepare(query).await?;
        let mut arguments = PgArguments::default();
        for (argument, type_info) in query.arguments.iter().zip(parameters(&prepared.statement)) {
            arguments.add(Parameter { argument, type_info }).map_err(sqlx::Error::Encode)?;
        }
        let answer = self.raw.fetch_many(sqlx::query_with(prepared.statement.sql().clone(), arguments));
        Ok(Stream::new(answer, Vec::new()))
    }

    pub(super) async fn copy_in(
        &mut self,
        statement: &str,
        types: &[PgType],
        rows: &[&[Value]],
    ) -> Result<(), DbError> {
        let mut copy = self.raw.copy_in_raw(statement).await?;
        let mut data = wire::COPY_HEADER.to_vec();
        let mut outcome = Ok(());
        for (index, row) in rows.iter().enumerate() {
            let start = data.len();
            if let Err(error) = wire::put_copy_row(&mut data, types, row) {
                // The driver's `abort` loses its place in the answers if the server has refused an earlier row.
                data.truncate(start);
                outcome = Err(error.at_row(index));
                break;
            }
            if data.len() >= COPY_PIECE_BYTES {
                copy.send(&data[..]).await?;
                data.clear();
            }
        }
        data.extend(wire::COPY_TRAILER);
        copy.send(data).await?;
        copy.finish().await?;
        outcome
    }

    pub(super) async fn argument_types(&mut self, query: &Query) -> Result<Vec<String>, DbError> {
        let (statement, _) = self.settle_types(query).await?;
        let mut names = Vec::new();
        for type_info in parameters(&statement) {
            names.push(self.type_name(type_info).await?);
        }
        Ok(names)
    }

    /// The name to cast to. It implies no length: a cast to plain `character` would keep one letter.
    async fn type_name(&mut self, type_info: &PgTypeInfo) -> Result<String, DbError> {
        let name = sqlx::query("SELECT format_type($1, -1)").bind(type_info.oid());
        Ok(self.raw.fetch_one(name).await?.try_get(0)?)
    }

    async fn prepare(&mut self, query: &Query) -> Result<Arc<Prepared>, DbError> {
        let key = render(query, &casts(query, TYPINGS[0]));
        if let Some(prepared) = self.prepared.get(&key) {
            return Ok(prepared.clone());
        }
        let (mut statement, mut casts) = self.settle_types(query).await?;
        let mut sql = statement.sql().as_str().to_owned();
        for (index, type_info) in parameters(&statement).iter().enumerate() {
            if matches!(query.arguments.get(index), Some(Argument::Inferred(_) | Argument::Declared(_)))
                && PgType::of(type_info).is_none()
            {
                casts[index] = Some(format!("text::{}", self.type_name(type_info).await?));
                sql = render(query, &casts);
            }
        }
        let describe = |column: &sqlx::postgres::PgColumn| ResultColumn {
            name: column.name().to_owned(),
            kind: PgType::of(column.type_info()).map_or(Type::Opaque, PgType::kind),
            compares_as_sorted: true,
            declared: String::new(),
        };
        let columns: Vec<_> = statement.columns().iter().map(describe).collect();
        if columns.iter().any(|column| column.kind == Type::Opaque) {
            sql = with_opaque_columns_as_text(&sql, &columns);
        }
        if sql != statement.sql().as_str() {
            statement = self.raw.prepare(AssertSqlSafe(sql).into_sql_str()).await?;
        }
        if self.prepared.len() == MAX_PREPARED {
            self.prepared.clear();
        }
        let prepared = Arc::new(Prepared { statement, columns });
        self.prepared.insert(key, prepared.clone());
        Ok(prepared)
    }

    async fn settle_types(&mut self, query: &Query) -> Result<(PgStatement, Vec<Option<String>>), DbError> {
        let mut choices: Vec<Vec<Option<String>>> = Vec::new();
        for choice in TYPINGS.map(|typing| casts(query, typing)) {
            if !choices.contains(&choice) {
                choices.push(choice);
            }
        }
        let guarded = self.in_transaction && choices.len() > 1;
        if guarded {
            self.raw.execute("SAVEPOINT tranche_prepare").await?;
        }
        let mut first_error = None;
        for choice in choices {
            match self.raw.prepare(AssertSqlSafe(render(query, &choice)).into_sql_str()).await.map_err(DbError::from) {
                Ok(statement) => {
                    if guarded {
                        self.raw.execute("RELEASE tranche_prepare").await?;
                    }
                    return Ok((statement, choice));
                }
                Err(error) if error.cause == Cause::ArgumentType => {
                    first_error.get_or_insert(error);
                    if guarded {
                        self.raw.execute("ROLLBACK TO tranche_prepare").await?;
                    }
                }
                Err(error) => return Err(error),
            }
        }
        Err(first_error.unwrap_or_else(|| DbError::setup("the statement could not be prepared")))
    }
}

fn parameters(statement: &PgStatement) -> &[PgTypeInfo] {
    statement.parameters().and_then(|parameters| parameters.left()).unwrap_or_default()
}

fn casts(query: &Query, (long, string): (&str, Option<&str>)) -> Vec<Option<String>> {
    let cast = |argument: &Argument| match argument {
        Argument::Declared(Value::Long(_)) => Some(long),
        Argument::Declared(Value::String(_) | Value::Opaque(_)) => string,
        Argument::Declared(value) => Some(PgType::name_for(value.kind())),
        Argument::Inferred(_) | Argument::Array(_) => None,
    };
    query.arguments.iter().map(|argument| cast(argument).map(str::to_owned)).collect()
}

fn render(query: &Query, casts: &[Option<String>]) -> String {
    query.render(|sql, index| match &casts[index] {
        Some(cast) => sql.push_str(&format!("(${}::{cast})", index + 1)),
        None => sql.push_str(&format!("${}", index + 1)),
    })
}

/// Results arrive only in binary, which for these columns only the server can read.
fn with_opaque_columns_as_text(sql: &str, columns: &[ResultColumn]) -> String {
    let names: Vec<_> = (0..columns.len()).map(|index| format!("c{index}")).collect();
    let select = |(name, column): (&String, &ResultColumn)| match column.kind {
        Type::Opaque => format!("{name}::text AS {}", wire::OPAQUE_COLUMN),
        _ => name.clone(),
    };
    let list: Vec<_> = names.iter().zip(columns).map(select).collect();
    format!("WITH tranche_result({}) AS ({sql}\n) SELECT {} FROM tranche_result", names.join(", "), list.join(", "))
}

struct Parameter<'a> {
    argument: &'a Argument,
    type_info: &'a PgTypeInfo,
}

impl sqlx::Type<Postgres> for Parameter<'_> {
    fn type_info() -> PgTypeInfo {
        <str as sqlx::Type<Postgres>>::type_info()
    }
}

impl sqlx::Encode<'_, Postgres> for Parameter<'_> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        let wire_type = |type_info| PgType::of(type_info).ok_or("an argument's type has no binary form");
        match (self.argument, self.type_info.kind()) {
            (Argument::Array(values), PgTypeKind::Array(element)) => {
                wire::put_array(buffer, wire_type(element)?, element.oid().map_or(0, |oid| oid.0), values)?;
            }
            (argument, _) => match argument.scalar()? {
                Value::Null => return Ok(IsNull::Yes),
                value => wire_type(self.type_info)?.encode(value, buffer)?,
            },
        }
        Ok(IsNull::No)
    }

    fn produces(&self) -> Option<PgTypeInfo> {
        Some(self.type_info.clone())
    }
}
