//! The `http` step: one request.

use std::sync::Arc;

use super::{Attempt, Halt, Ledger};
use crate::{
    api::{HttpCall, HttpRole},
    connectors::{Error, Processor, State, http::Caller},
    expr::Variables,
    protocol::{Counts, MAX_CONTEXT_BYTES},
    record::Chunk,
};

/// Makes the request unless the checkpoint says that it was answered, and returns what goes into the job context.
pub async fn run(attempt: &Arc<Attempt>, call: &HttpCall) -> Result<Variables, Halt> {
    let mut ledger = Ledger::claim(attempt).await?;
    if ledger.checkpoint.done {
        return Ok(ledger.checkpoint.state.exports);
    }
    let mut record = Chunk::new(Arc::default());
    record.push(0, []);
    let caller = Caller::open(&attempt.context, call, HttpRole::Step, record.schema())?;
    // One caller for all tries, because it remembers Retry-After.
    let mut tries = attempt.tries();
    let answer = loop {
        let calls = attempt.unless_stopped(caller.start(&record)).await?;
        let processed = caller.collect(&record, calls).await?;
        match processed.errors.first() {
            Some(error) => tries.wait_after(Error::new(error.class, &error.message)).await?,
            None => break processed.rows,
        }
    };
    let exports: Variables = caller.schema().names().map(str::to_owned).zip(answer.row(0).iter().cloned()).collect();
    // Refused before the commit, or no restart could ever get past it.
    let size = serde_json::json!(exports).to_string().len();
    if size > MAX_CONTEXT_BYTES {
        let message = format!("`into` would keep {size} bytes, and the job context holds {MAX_CONTEXT_BYTES}");
        return Err(Error::fatal(message).into());
    }
    ledger.commit(Counts::default(), State { exports, ..State::default() }, true).await?;
    Ok(ledger.checkpoint.state.exports)
}
