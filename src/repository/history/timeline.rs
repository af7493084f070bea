//! When each attempt of an execution waited and worked, in a size that does not grow with the number of partitions.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    api::{Phase, abridge},
    plan::partition_name,
    repository::{Repository, Result, Row, spring},
};

/// A step with more partitions than this has several in each lane.
const MAX_LANES: usize = 50;
const MAX_BARS_IN_LANE: usize = 8;
const SLOWEST: usize = 3;
const MESSAGE_LIMIT: usize = 300;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepTimeline {
    pub step: String,
    /// How many partitions were worked on in this execution, and in how many attempts.
    pub partitions: usize,
    pub attempts: usize,
    /// Of the time that a partition was worked on.
    pub median_seconds: f64,
    pub slowest: Vec<PartitionEffort>,
    pub lanes: Vec<Lane>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartitionEffort {
    pub name: String,
    pub seconds: f64,
    pub read: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lane {
    pub label: String,
    pub from: Timestamp,
    pub to: Timestamp,
    /// If there are too many: those that did not complete, and then the slowest.
    pub bars: Vec<Bar>,
}

/// An attempt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bar {
    pub partition: Option<u32>,
    pub opened: Timestamp,
    /// When its worker began. Until then it waited for a pod.
    pub claimed: Timestamp,
    /// Now, if it is still running.
    pub closed: Timestamp,
    pub phase: Phase,
    pub read: u64,
    pub pod: Option<String>,
    pub message: String,
}

impl Bar {
    pub fn seconds(&self) -> f64 {
        self.claimed.duration_until(self.closed).as_secs_f64().max(0.0)
    }
}

/// A step's attempts: by partition, and apart from those, the partitioner's and the step's own row.
#[derive(Default)]
struct Attempts {
    work: BTreeMap<Option<u32>, Vec<Bar>>,
    planning: Vec<Bar>,
    own: Vec<Bar>,
}

impl Repository {
    /// The steps in the order in which they started.
    pub async fn execution_timeline(&self, namespace: &str, execution_id: i64) -> Result<Vec<StepTimeline>> {
        let sql = "SELECT a.step, a.task, a.partition_index, a.opened_at, a.claimed_at, a.closed_at, a.ending, \
                   s.READ_COUNT, a.pod, a.message FROM tranche_execution h \
                   JOIN tranche_attempt a ON a.job_execution_id = h.job_execution_id \
                   LEFT JOIN BATCH_STEP_EXECUTION s ON s.STEP_EXECUTION_ID = a.step_execution_id \
                   WHERE h.job_execution_id = ? AND h.namespace = ? AND a.task IN ('step', 'partition', 'work') \
                   ORDER BY a.serial_number";
        let (mut steps, now) = (Vec::<(String, Attempts)>::new(), Timestamp::now());
        for mut row in self.fetch(sql, &[execution_id.into(), namespace.into()]).await? {
            let (step, task) = (row.text()?, row.text()?);
            let bar = bar(row, task == "step", now)?;
            let index = steps.iter().position(|(name, _)| *name == step).unwrap_or_else(|| {
                steps.push((step, Attempts::default()));
                steps.len() - 1
            });
            let attempts = &mut steps[index].1;
            match task.as_str() {
                "step" => attempts.own.push(bar),
                "partition" => attempts.planning.push(bar),
                _ => attempts.work.entry(bar.partition).or_default().push(bar),
            }
        }
        Ok(steps.into_iter().map(|(step, attempts)| attempts.summarize(step)).collect())
    }
}

fn bar(mut row: Row, needs_no_pod: bool, now: Timestamp) -> Result<Bar> {
    let partition = row.optional_long().and_then(|index| index.try_into().ok());
    let (opened, claimed, closed) = (row.time()?, row.optional_time(), row.optional_time().unwrap_or(now));
    Ok(Bar {
        partition,
        opened,
        claimed: claimed.unwrap_or(if needs_no_pod { opened } else { closed }),
        closed,
        phase: row.optional_text().map_or(Phase::Running, |ending| spring::phase(&ending)),
        read: row.count(),
        pod: row.optional_text(),
        message: abridge(&row.optional_text().unwrap_or_default(), MESSAGE_LIMIT),
    })
}

impl Attempts {
    fn summarize(self, step: String) -> StepTimeline {
        let effort = |(index, bars): (&Option<u32>, &Vec<Bar>)| {
            let (seconds, read) = (bars.iter().map(Bar::seconds).sum(), bars.iter().map(|bar| bar.read).sum());
            Some(PartitionEffort { name: partition_name((*index)?), seconds, read })
        };
        let mut slowest: Vec<PartitionEffort> = self.work.iter().filter_map(effort).collect();
        slowest.sort_by(|left, right| right.seconds.total_cmp(&left.seconds));
        let (partitions, attempts) = (slowest.len(), self.work.values().map(Vec::len).sum());
        let median_seconds = slowest.get(partitions / 2).map_or(0.0, |effort| effort.seconds);
        slowest.truncate(SLOWEST);

        let mut lanes = Vec::from_iter(lane("partitioner".to_owned(), self.planning));
        let work: Vec<Vec<Bar>> = self.work.into_values().collect();
        for group in work.chunks(work.len().div_ceil(MAX_LANES).max(1)) {
            let bars = group.concat();
            let label = match [bars.first(), bars.last()].map(|bar| bar?.partition) {
                [Some(first), Some(last)] if first != last => format!("{first} to {last}"),
                [first, _] => first.map(partition_name).unwrap_or_default(),
            };
            lanes.extend(lane(label, bars));
        }
        if lanes.is_empty() {
            lanes.extend(lane(String::new(), self.own));
        }
        StepTimeline { step, partitions, attempts, median_seconds, slowest, lanes }
    }
}

fn lane(label: String, mut bars: Vec<Bar>) -> Option<Lane> {
    let (from, to) = (bars.iter().map(|bar| bar.opened).min()?, bars.iter().map(|bar| bar.closed).max()?);
    bars.sort_by(|left, right| {
        let [left_is_plain, right_is_plain] = [left, right].map(|bar| bar.phase == Phase::Completed);
        left_is_plain.cmp(&right_is_plain).then(right.seconds().total_cmp(&left.seconds()))
    });
    bars.truncate(MAX_BARS_IN_LANE);
    // What matters most is drawn last, on top.
    bars.reverse();
    Some(Lane { label, from, to, bars })
}
