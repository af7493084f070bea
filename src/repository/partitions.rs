//! Stored partition plans, and the checkpoints of steps that have no SQL target.

use serde_json::Value as Json;

use super::{
    Repository, Result,
    row::{insert, json},
};
use crate::{db::Connection, protocol::Partition, record::Value};

impl Repository {
    /// The partition's entry in the plan, and its checkpoint.
    pub async fn partition_load(
        &self,
        instance_id: i64,
        step: &str,
        index: u32,
    ) -> Result<Option<(Partition, Option<Json>)>> {
        let sql = "SELECT plan, checkpoint FROM tranche_partition WHERE job_instance_id = ? AND step = ? AND partition_index = ?";
        let row = self.fetch_one(sql, &[instance_id.into(), step.into(), index.into()]).await?;
        row.map(|mut row| Ok((row.json()?, row.optional_json()?))).transpose()
    }
}

pub(super) async fn replace(
    connection: &mut Connection,
    instance_id: i64,
    step: &str,
    plan: &[Partition],
) -> Result<()> {
    let sql = "DELETE FROM tranche_partition WHERE job_instance_id = ? AND step = ?";
    connection.execute(sql, &[instance_id.into(), step.into()]).await?;
    let row = |(index, partition): (u32, _)| [instance_id.into(), step.into(), index.into(), json(partition)];
    let rows: Vec<[Value; 4]> = (0..).zip(plan).map(row).collect();
    Ok(insert(connection, "tranche_partition (job_instance_id, step, partition_index, plan)", &rows).await?)
}

pub(super) async fn save_checkpoint(
    connection: &mut Connection,
    instance_id: i64,
    step: &str,
    index: u32,
    checkpoint: &Json,
) -> Result<()> {
    let sql =
        "UPDATE tranche_partition SET checkpoint = ? WHERE job_instance_id = ? AND step = ? AND partition_index = ?";
    connection.execute(sql, &[json(checkpoint), instance_id.into(), step.into(), index.into()]).await?;
    Ok(())
}
