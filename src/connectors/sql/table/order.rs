//! The order in which a chunk is upserted.
//!
//! Two transactions that take the same keys in different orders deadlock, so rows are sorted by key. The sort is
//! stable, and of rows with the same key the last wins.

use std::cmp::Ordering;

use super::Layout;
use crate::record::Value;

/// The places of the rows to write, in the order to write them.
pub fn for_upsert<'a>(layout: &Layout, count: usize, row: impl Fn(usize) -> &'a [Value]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..count).collect();
    if layout.key.is_empty() {
        return order;
    }
    // Keys that the database takes for equal must not change places. For ASCII it is enough to ignore case and
    // trailing spaces; for other text there is no telling, and the column is left out of the sort.
    let sortable = |&&column: &&usize| {
        !layout.columns[column].collated
            || (0..count).all(|place| row(place)[column].as_str().is_none_or(str::is_ascii))
    };
    let columns: Vec<usize> = layout.key.iter().filter(sortable).copied().collect();
    order.sort_by(|&a, &b| {
        let by = |&column: &usize| compare(&row(a)[column], &row(b)[column], layout.columns[column].collated);
        columns.iter().map(by).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    });
    // A NULL equals nothing, so a key with one never repeats.
    let same = |a: usize, b: usize| {
        layout.key.iter().all(|&column| row(a)[column] == row(b)[column] && !row(a)[column].is_null())
    };
    order.dedup_by(|later, kept| {
        let repeats = same(*later, *kept);
        if repeats {
            *kept = *later;
        }
        repeats
    });
    order
}

fn compare(a: &Value, b: &Value, collated: bool) -> Ordering {
    fn folded(text: &str) -> impl Iterator<Item = u8> {
        text.trim_end_matches(' ').bytes().map(|byte| byte.to_ascii_lowercase())
    }
    match (a.as_str(), b.as_str()) {
        _ if a.kind() != b.kind() => (a.kind() as u8).cmp(&(b.kind() as u8)),
        (Some(a), Some(b)) if collated => folded(a).cmp(folded(b)),
        (Some(a), Some(b)) => a.cmp(b),
        _ => a.compare(b).unwrap_or(Ordering::Equal),
    }
}
