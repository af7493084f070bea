//! Dead letters as people see them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};

use super::{
    Repository, Result, Row,
    dead_letters::{KEY, LETTER, letter},
    row::damaged,
};
use crate::{
    api::ErrorClass,
    db::Query,
    protocol::{DeadLetter, SkipPhase},
    record::Value,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct LetterFilter {
    /// Also those that are resolved or superseded.
    pub all: bool,
    pub instance_id: Option<i64>,
    /// The key of the last letter of the page before.
    pub after: Option<String>,
    pub limit: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedLetter {
    /// Unique in the repository.
    pub key: String,
    pub instance_id: i64,
    pub step: String,
    pub partition: i64,
    pub state: String,
    pub skipped_at: Timestamp,
    pub phase: SkipPhase,
    pub class: ErrorClass,
    pub position: String,
    pub message: String,
    /// A JSON object, with the columns in their order.
    pub item: Box<RawValue>,
    pub redacted: Vec<String>,
}

impl Repository {
    /// A page of the job's letters, by instance, step and partition, and then in the order in which they were skipped.
    pub async fn dead_letter_list(&self, job_name: &str, filter: &LetterFilter) -> Result<Vec<ListedLetter>> {
        let states = if filter.all { "state <> 'pending'" } else { "state IN ('open', 'replaying')" };
        let sql = format!(
            "SELECT {KEY}, state, skipped_at, {LETTER} FROM tranche_dead_letter WHERE {states} \
             AND job_instance_id IN (SELECT r.job_instance_id FROM tranche_run r WHERE job_name = ?)"
        );
        let mut query = Query::with_arguments(&sql, &[job_name.into()]);
        if let Some(id) = filter.instance_id {
            query.push(" AND job_instance_id = ").bind(id.into());
        }
        if let Some(after) = &filter.after {
            let Some(key) = parse_key(after) else { return Ok(Vec::new()) };
            query.append(&Query::with_arguments(&format!(" AND ({KEY}) > (?, ?, ?, ?, ?, ?)"), &key));
        }
        query.push(format!(" ORDER BY {KEY} LIMIT {}", filter.limit));
        self.fetch_query(&query).await?.into_iter().map(listed).collect()
    }

    /// Whether any instance of the job exists, or has started `step`. One that was purged may have had any step.
    pub async fn job_has_run(&self, job_name: &str, step: Option<&str>) -> Result<bool> {
        let mut query = Query::with_arguments("SELECT 1 FROM tranche_run r WHERE job_name = ?", &[job_name.into()]);
        if let Some(step) = step {
            query.push(" AND (purged = 1 OR EXISTS (SELECT 1 FROM tranche_attempt a WHERE a.step = ");
            query.bind(step.into()).push(" AND a.job_instance_id = r.job_instance_id))");
        }
        Ok(!self.fetch_query(query.push(" LIMIT 1")).await?.is_empty())
    }
}

fn parse_key(key: &str) -> Option<[Value; 6]> {
    let part =
        |(place, text): (usize, &str)| if place == 1 { Some(text.into()) } else { text.parse().ok().map(Value::Long) };
    key.split('/').enumerate().map(part).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn listed(mut row: Row) -> Result<ListedLetter> {
    let (instance_id, step, generation, partition) = (row.long()?, row.text()?, row.long()?, row.long()?);
    let key = format!("{instance_id}/{step}/{generation}/{partition}/{}/{}", row.long()?, row.long()?);
    let (state, skipped_at) = (row.text()?, row.time()?);
    let DeadLetter { columns, item, position, phase, class, message } = letter(row)?;
    let fields = columns.iter().zip(&item).map(|(column, value)| {
        let mut text = Vec::new();
        value.write_json(&mut text);
        format!("{}:{}", json!(column.name), String::from_utf8_lossy(&text))
    });
    let item = RawValue::from_string(format!("{{{}}}", fields.collect::<Vec<_>>().join(","))).map_err(damaged)?;
    let redacted = columns.into_iter().filter(|column| column.redacted).map(|column| column.name).collect();
    Ok(ListedLetter {
        key,
        instance_id,
        step,
        partition,
        state,
        skipped_at,
        phase,
        class,
        position,
        message,
        item,
        redacted,
    })
}
