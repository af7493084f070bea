//! Skipped records. Each is stored as pending before its chunk commits, and confirmed or deleted once the
//! checkpoint says whether it did.

use serde_json::json;

use super::{
    Result, Row, Save,
    row::{self, count, insert, prose, time},
    spring::TEXT_LIMIT,
};
use crate::{
    db::Connection,
    plan::{LetterChange, LetterPlace},
    protocol::DeadLetter,
    record::Value,
};

/// The primary key, which is also the order of lists and replays.
pub(super) const KEY: &str = "job_instance_id, step, generation, partition_index, commit_sequence, ordinal";

/// What [`letter`] reads.
pub(super) const LETTER: &str = "item_columns, item, source_position, phase, class, message";

const PENDING_HERE: &str =
    "WHERE job_instance_id = ? AND step = ? AND generation = ? AND partition_index = ? AND state = 'pending'";

pub(super) async fn change(
    connection: &mut Connection,
    save: &Save<'_>,
    place: &LetterPlace,
    change: &LetterChange,
) -> Result<()> {
    let here: [Value; 4] =
        [save.run.instance_id.into(), (&place.step).into(), place.generation.into(), place.partition.into()];
    match change {
        LetterChange::Confirm => {
            connection.execute(&format!("UPDATE tranche_dead_letter SET state = 'open' {PENDING_HERE}"), &here).await?;
        }
        LetterChange::Void => {
            connection.execute(&format!("DELETE FROM tranche_dead_letter {PENDING_HERE}"), &here).await?;
        }
        LetterChange::Reserve { sequence, first, letters } => {
            let sql =
                format!("DELETE FROM tranche_dead_letter {PENDING_HERE} AND commit_sequence = ? AND ordinal >= ?");
            connection.execute(&sql, &[&here[..], &[count(*sequence), count(*first)]].concat()).await?;
            let rows = (*first..).zip(letters).map(|(ordinal, letter)| {
                let [instance, step, generation, partition] = here.clone();
                [
                    instance,
                    step,
                    generation,
                    partition,
                    count(*sequence),
                    count(ordinal),
                    "pending".into(),
                    time(save.now),
                    json!(letter.phase).as_str().into(),
                    letter.class.to_string().into(),
                    prose(&letter.position, TEXT_LIMIT),
                    prose(&letter.message, TEXT_LIMIT),
                    row::json(&letter.columns),
                    row::json(&letter.item),
                ]
            });
            let target = "tranche_dead_letter (job_instance_id, step, generation, partition_index, commit_sequence, ordinal, \
                          state, skipped_at, phase, class, source_position, message, item_columns, item)";
            insert(connection, target, &rows.collect::<Vec<_>>()).await?;
        }
    }
    Ok(())
}

/// A step that runs afresh reads the records of its earlier letters again, so replaying those would double them.
pub(super) async fn supersede(connection: &mut Connection, save: &Save<'_>, step: &str) -> Result<()> {
    if let Some(state) = save.run.steps.get(step).filter(|state| state.generation > 0) {
        let sql = "UPDATE tranche_dead_letter SET state = 'superseded' \
                   WHERE job_instance_id = ? AND step = ? AND generation < ? AND state IN ('open', 'replaying')";
        connection.execute(sql, &[save.run.instance_id.into(), step.into(), state.generation.into()]).await?;
    }
    Ok(())
}

pub(super) fn letter(mut row: Row) -> Result<DeadLetter> {
    Ok(DeadLetter {
        columns: row.json()?,
        item: row.json()?,
        position: row.text()?,
        phase: row.variant()?,
        class: row.variant()?,
        message: row.text()?,
    })
}
