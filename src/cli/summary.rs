//! A run's status as text.

use indicatif::HumanCount;

use super::output::plain;
use crate::api::BatchJobStatus;

/// A heading, and a line for each step.
pub(super) fn table(name: &str, status: &BatchJobStatus) -> String {
    let phase = status.phase.map(|phase| phase.to_string()).unwrap_or_default();
    let mut text = format!("{name}: {phase}");
    if !status.reason.is_empty() && status.reason != phase {
        text += &format!(" ({})", status.reason);
    }
    if let (Some(instance), Some(execution)) = (status.instance_id, status.execution_id) {
        text += &format!(", instance {instance}, execution {execution}");
    }
    if let (Some(start), Some(end)) = (status.start_time, status.end_time) {
        text += &format!(", {:.2} s", start.duration_until(end).as_secs_f64());
    }
    let steps = status.steps.iter().map(|step| {
        let partitions = step.partitions.map_or("-".to_owned(), |it| format!("{}/{}", it.completed, it.total));
        let [read, written, filtered, skipped] =
            [step.read, step.written, step.filtered, step.skipped].map(|count| HumanCount(count).to_string());
        [step.name.clone(), step.phase.to_string(), partitions, read, written, filtered, skipped]
    });
    text + "\n" + &columns(["STEP", "PHASE", "PARTITIONS", "READ", "WRITTEN", "FILTERED", "SKIPPED"], steps)
}

/// Rows under a header, lined up as kubectl does. Nothing if there are no rows.
pub(super) fn columns<const WIDTH: usize>(
    header: [&str; WIDTH],
    rows: impl Iterator<Item = [String; WIDTH]>,
) -> String {
    let rows: Vec<[String; WIDTH]> =
        std::iter::once(header.map(str::to_owned)).chain(rows.map(|row| row.map(|cell| plain(&cell)))).collect();
    let widths: [usize; WIDTH] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default());
    let line = |row: &[String; WIDTH]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}   ")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().filter(|_| rows.len() > 1).map(line).collect()
}
