//! Dead letters on loan to a replay. A loan is known by how many letters the replay had been lent before it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use super::{
    Repository, Result, Row,
    dead_letters::{KEY, LETTER, letter},
    row::count,
    spring::java_text,
};
use crate::{
    db::{Connection, Query},
    plan::{LetterPlace, Loan},
    protocol::DeadLetter,
    record::Value,
};

/// They bound the operator's memory, whatever a worker asks for.
const MOST_LETTERS: usize = 10_000;
const MOST_BYTES: usize = 4 << 20;

const OF_REPLAY: &str = "replay_instance_id = ? AND replay_step = ? AND replay_generation = ?";

/// A record that could not be parsed has no columns to replay.
const LENDABLE: &str = "state = 'open' AND phase <> 'read'";

/// The arguments of [`OF_REPLAY`], and then the number of a loan.
fn at(instance_id: i64, replay: &LetterPlace, loan: u64) -> Vec<Value> {
    vec![instance_id.into(), (&replay.step).into(), replay.generation.into(), count(loan)]
}

pub(super) async fn lend(connection: &mut Connection, instance_id: i64, loan: &Loan) -> Result<()> {
    let this = at(instance_id, &loan.replay, loan.request.after);
    let exists = format!("SELECT 1 FROM tranche_dead_letter WHERE {OF_REPLAY} AND replay_loan = ? LIMIT 1");
    if !connection.fetch(&exists, &this).await?.is_empty() {
        return Ok(());
    }
    let take = format!(
        "UPDATE tranche_dead_letter SET state = 'replaying', replay_instance_id = ?, replay_step = ?, \
         replay_generation = ?, replay_loan = ? WHERE {LENDABLE} AND item_columns = ? AND job_instance_id = ? \
         AND step = ? AND generation = ? AND partition_index = ? AND commit_sequence <= ? \
         AND (commit_sequence < ? OR ordinal <= ?)"
    );
    // Another replay may take the same letters first.
    loop {
        let found = connection.fetch_query(&candidates(instance_id, loan)).await?;
        let Some([_, group @ .., sequence, ordinal]) = last_of_loan(&found, loan.request.bytes) else { return Ok(()) };
        let end = [sequence.clone(), sequence.clone(), ordinal.clone()];
        if connection.execute(&take, &[&this, group, &end].concat()).await? > 0 {
            return Ok(());
        }
    }
}

/// The size, the columns and the key of the first letters that could be lent.
fn candidates(instance_id: i64, loan: &Loan) -> Query {
    // A replay that took its own step's letters would never end.
    let sql = format!(
        "SELECT LENGTH(item), item_columns, {KEY} FROM tranche_dead_letter WHERE {LENDABLE} \
         AND NOT (job_instance_id = ? AND step = ?) \
         AND job_instance_id IN (SELECT r.job_instance_id FROM tranche_run r WHERE job_name = ?"
    );
    let mut query =
        Query::with_arguments(&sql, &[instance_id.into(), (&loan.replay.step).into(), (&loan.job_name).into()]);
    let mut wanted = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, value) in loan.request.instances.iter().flatten() {
        wanted.entry(name).or_default().insert(java_text(value));
    }
    for (name, values) in wanted {
        let sql = format!(
            " AND EXISTS (SELECT 1 FROM BATCH_JOB_EXECUTION_PARAMS p WHERE p.JOB_EXECUTION_ID = r.job_execution_id \
             AND p.PARAMETER_NAME = ? AND p.PARAMETER_VALUE IN ({}))",
            vec!["?"; values.len()].join(", ")
        );
        let arguments: Vec<Value> = std::iter::once(name).chain(&values).map(Value::from).collect();
        query.append(&Query::with_arguments(&sql, &arguments));
    }
    query.push(")");
    if let Some(step) = &loan.step {
        query.push(" AND step = ").bind(step.into());
    }
    query.push(format!(" ORDER BY {KEY} LIMIT {}", loan.request.rows.clamp(1, MOST_LETTERS)));
    query
}

/// A loan has the letters of one partition and one set of columns, which one UPDATE can name.
fn last_of_loan(candidates: &[Vec<Value>], bytes: usize) -> Option<&[Value]> {
    const GROUP: Range<usize> = 1..6;
    let mut room = bytes.clamp(1, MOST_BYTES) as i64;
    let belongs = |row: &&Vec<Value>| {
        let has_room = room > 0;
        room -= row[0].as_long().unwrap_or_default();
        has_room && row[GROUP] == candidates[0][GROUP]
    };
    candidates.iter().take_while(belongs).last().map(Vec::as_slice)
}

pub(super) async fn resolve(
    connection: &mut Connection,
    instance_id: i64,
    replay: &LetterPlace,
    letters: &Range<u64>,
) -> Result<()> {
    let sql = format!(
        "UPDATE tranche_dead_letter SET state = 'resolved' WHERE {OF_REPLAY} AND replay_loan >= ? AND replay_loan < ?"
    );
    connection.execute(&sql, &[at(instance_id, replay, letters.start), vec![count(letters.end)]].concat()).await?;
    Ok(())
}

pub(super) async fn take_back(
    connection: &mut Connection,
    instance_id: i64,
    replay: &LetterPlace,
    read: u64,
) -> Result<()> {
    let sql = format!(
        "UPDATE tranche_dead_letter SET state = CASE state WHEN 'replaying' THEN 'open' ELSE state END, \
         replay_instance_id = NULL, replay_step = NULL, replay_generation = NULL, replay_loan = NULL \
         WHERE {OF_REPLAY} AND replay_loan >= ?"
    );
    connection.execute(&sql, &at(instance_id, replay, read)).await?;
    Ok(())
}

impl Repository {
    /// The letters of a loan that has been made, or why the replay must not go on.
    pub async fn loan_load(
        &self,
        instance_id: i64,
        loan: &Loan,
    ) -> Result<std::result::Result<Vec<DeadLetter>, String>> {
        let this = at(instance_id, &loan.replay, loan.request.after);
        let sql = format!(
            "SELECT replay_loan + count(*) FROM tranche_dead_letter WHERE {OF_REPLAY} AND replay_loan < ? \
             GROUP BY replay_loan ORDER BY replay_loan DESC LIMIT 1"
        );
        let lent = self.fetch_one(&sql, &this).await?.as_mut().and_then(Row::optional_long).unwrap_or_default();
        if lent.cast_unsigned() != loan.request.after {
            return Ok(Err(format!(
                "the checkpoint counts {} replayed letters, and the repository knows of {lent}. Was it restored? \
                 Going on could replay letters twice",
                loan.request.after
            )));
        }
        let sql =
            format!("SELECT {LETTER} FROM tranche_dead_letter WHERE {OF_REPLAY} AND replay_loan = ? ORDER BY {KEY}");
        let letters = self.fetch(&sql, &this).await?;
        if letters.is_empty() && lent == 0 && !self.job_has_run(&loan.job_name, loan.step.as_deref()).await? {
            let step = loan.step.as_ref().map(|step| format!("step {step:?} of ")).unwrap_or_default();
            return Ok(Err(format!("{step}job {:?} has never run, so it has no dead letters", loan.job_name)));
        }
        letters.into_iter().map(letter).collect::<Result<_>>().map(Ok)
    }
}
