//! The steps with no chunk loop that need a worker: `sql`, `check` and `wait`.

use std::sync::Arc;

use super::{Attempt, Halt, Ledger, processors::Rule};
use crate::{
    api::{CheckStep, Delivery, ErrorClass, SqlStep, WaitFor, WaitStep},
    connectors::{self, Database, Error, Result, State},
    expr::Variables,
    protocol::{Counts, MAX_CONTEXT_BYTES},
    record::{Chunk, Value},
};

/// Runs the statements once: "done" commits with them. Returns what they export.
pub async fn run_statements(attempt: &Arc<Attempt>, step: &SqlStep) -> Result<Variables, Halt> {
    let mut ledger = Ledger::claim(attempt).await?;
    if let Some(database) = ledger.database.as_mut().filter(|_| !ledger.checkpoint.done) {
        let (changed, exports) = match attempt.unless_stopped(execute(database.as_mut(), step)).await {
            // The server would go on with the statement. Claiming the partition again ends its session.
            Err(Halt::Stopped) => {
                drop(ledger);
                return Err(Ledger::claim(attempt).await.map_or_else(Halt::from, |_| Halt::Stopped));
            }
            result => result?,
        };
        let counts = Counts { read: changed, written: changed, ..Counts::default() };
        ledger.commit(counts, State { exports, ..State::default() }, true).await?;
    }
    Ok(ledger.checkpoint.state.exports)
}

/// Leaves its transaction open, and returns the number of rows changed and the exports.
async fn execute(database: &mut dyn Database, step: &SqlStep) -> Result<(u64, Variables)> {
    let commits: Vec<bool> = step.statements.iter().map(|statement| database.commits_by_itself(statement)).collect();
    if let Some(index) = commits.iter().position(|commits| *commits && step.delivery != Delivery::AtLeastOnce) {
        return Err(Error::fatal(format!(
            "statement {} cannot run inside the step's transaction, so a crash could repeat it and those before it; \
             accept that with `delivery: atLeastOnce`. Nothing was run",
            index + 1
        )));
    }
    let (mut changed, mut exports) = (0, Variables::new());
    database.begin(None).await?;
    for ((statement, commits), number) in step.statements.iter().zip(commits).zip(1..) {
        if commits {
            database.commit().await?;
        }
        let within = |error: Error| error.within(format_args!("statement {number}"));
        if step.export && number == step.statements.len() {
            exports = export(database, statement).await.map_err(within)?;
        } else {
            changed += database.execute(statement).await.map_err(within)?;
        }
        if commits {
            database.begin(None).await?;
        }
    }
    Ok((changed, exports))
}

async fn export(database: &mut dyn Database, query: &str) -> Result<Variables> {
    let rows = only_row(database, query, "`export`").await?;
    let exports: Variables = rows.schema().names().map(str::to_owned).zip(rows.row(0).iter().cloned()).collect();
    // Refused before the commit, or no restart could ever get past it.
    match serde_json::json!(exports).to_string().len() {
        size if size > MAX_CONTEXT_BYTES => {
            Err(Error::fatal(format!("its row has {size} bytes, and the job context holds {MAX_CONTEXT_BYTES}")))
        }
        _ if exports.len() < rows.width() => Err(Error::fatal("`export` needs a different name for each column")),
        _ => Ok(exports),
    }
}

async fn only_row(database: &mut dyn Database, query: &str, user: &str) -> Result<Chunk> {
    let rows = database.query(query, 2).await?;
    match rows.len() {
        1 => Ok(rows),
        0 => Err(Error::fatal(format!("{user} needs one row, and the query gave none"))),
        _ => Err(Error::fatal(format!("{user} needs one row, and the query gave several"))),
    }
}

pub async fn check(attempt: &Arc<Attempt>, step: &CheckStep) -> Result<(), Halt> {
    let (Some(connection), Some(query)) = (&step.connection, &step.query) else {
        return Err(Error::fatal("a check with no query needs no worker").into());
    };
    // It has no checkpoint, but this tells the coordinator so.
    Ledger::claim(attempt).await?;
    let ask = async {
        only_row(connectors::open_database(&attempt.context, connection).await?.as_mut(), query, "a check").await
    };
    let rows = attempt.unless_stopped(ask).await?;
    let rule = Rule::compile(&step.rule, step.message.as_deref(), rows.schema(), attempt.variables())?;
    rule.check(rows.row(0)).map_err(|(class, mut message)| {
        if step.message.is_none() && class == ErrorClass::Validation {
            let values = rows.schema().names().zip(rows.row(0)).map(|(name, value)| format!("{name}={value}"));
            message = format!("{message} ({})", values.collect::<Vec<_>>().join(", "));
        }
        Halt::Failed(Error::new(class, message))
    })
}

pub async fn wait(attempt: &Arc<Attempt>, step: &WaitStep) -> Result<(), Halt> {
    Ledger::claim(attempt).await?;
    // A wait may last for hours: it holds no session between looks, and each look has its own retries.
    let look = || async {
        let condition = match &step.until {
            WaitFor::Sql(condition) => condition,
            WaitFor::File(location) => return connectors::file::exists(&attempt.context, location).await,
            WaitFor::Job(_) => return Err(Error::fatal("this wait needs no worker")),
        };
        let rows = connectors::open_database(&attempt.context, &condition.connection)
            .await?
            .query(&condition.query, 1)
            .await?;
        Ok::<_, Error>(rows.rows().next().and_then(<[Value]>::first).is_some_and(is_met))
    };
    let poll = async {
        let mut tries = attempt.tries();
        loop {
            match look().await {
                Ok(true) => return Ok::<_, Halt>(()),
                Ok(false) => {
                    tries = attempt.tries();
                    tokio::time::sleep(step.every()).await;
                }
                Err(error) => tries.wait_after(error).await?,
            }
        }
    };
    attempt.unless_stopped(poll).await
}

fn is_met(value: &Value) -> bool {
    !matches!(value, Value::Null | Value::Boolean(false))
        && !value.compare(&Value::Long(0)).is_some_and(|order| order.is_eq())
}
