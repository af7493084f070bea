//! Writes the journal.

use super::{
    Result, Save,
    row::{insert, prose, time},
};
use crate::{db::Connection, plan::Entry};

const TEXT_LIMIT: usize = 255;

pub(super) async fn add(connection: &mut Connection, save: &Save<'_>, entry: &Entry) -> Result<()> {
    let Save { definition, run, .. } = save;
    let row = [
        run.instance_id.into(),
        (save.revision.unwrap_or(0) + 1).into(),
        format!("{:?}", entry.action).into(),
        run.execution.id.into(),
        (&definition.namespace).into(),
        definition.job_name().into(),
        (!run.owner.is_local).then_some(&run.owner.name).into(),
        time(save.now),
        entry.actor.as_ref().map(|actor| prose(actor, TEXT_LIMIT)).into(),
        prose(&entry.detail, TEXT_LIMIT),
    ];
    let target = "tranche_journal (job_instance_id, revision, action, job_execution_id, namespace, job_name, batch_job, \
                  recorded_at, actor, detail)";
    Ok(insert(connection, target, &[row]).await?)
}
