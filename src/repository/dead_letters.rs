//! Skipped records. Each is stored as pending before its chunk commits, and confirmed or deleted once the
//! checkpoint says whether it did.

use serde_json::json;

use super::{
    Result, Save,
    row::{self, count, insert, prose, time},
    spring::TEXT_LIMIT,
};
use crate::{
    db::Connection,
    plan::{LetterChange, LetterPlace},
    record::Value,
};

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
            connection
                .execute(&format!("UPDATE tranche_dead_letter SET state = 'confirmed' {PENDING_HERE}"), &here)
                .await?;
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
                    row::json(&letter.item),
                ]
            });
            let target = "tranche_dead_letter (job_instance_id, step, generation, partition_index, commit_sequence, ordinal, \
                          state, skipped_at, phase, class, source_position, message, item)";
            insert(connection, target, &rows.collect::<Vec<_>>()).await?;
        }
    }
    Ok(())
}
