//! The `files` partitioner.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::{Position, Settings, Version};
use crate::{
    api::FileReader,
    connectors::{
        Context, Result,
        file::{blocking, location::folder_of, store::Entry},
    },
    expr::Variables,
    protocol::{Partition, Slice},
};

pub async fn partition(context: &Arc<Context>, spec: &FileReader, grid_size: Option<u32>) -> Result<Vec<Partition>> {
    let (settings, files) = Settings::open(context, spec, None).await?;
    blocking(move || {
        let total: u64 = files.iter().map(|file| file.size).sum();
        let mut partitions = Vec::new();
        for file in &files {
            let share = file.size as f64 / total as f64 * f64::from(grid_size.unwrap_or(1));
            match share.round() as u64 {
                0 | 1 => partitions.push(of(file, None)),
                parts => partitions.extend(split(&settings, file, parts)?),
            }
        }
        Ok(partitions)
    })
    .await
}

/// A part is the position at which its reader starts.
fn split(settings: &Arc<Settings>, file: &Entry, parts: u64) -> Result<Vec<Partition>> {
    let version = Version::of(&*settings.store, file)?;
    let mut records = settings.records(file, None)?;
    let (end, start) = (records.verify()?, records.place());
    let cuts = records.cuts(parts, end)?;
    if cuts.is_empty() {
        return Ok(vec![of(file, None)]);
    }
    let ends = cuts.iter().map(|cut| Some(cut.offset)).chain([end]);
    let part = |(place, end)| {
        let start = Position { path: file.path.clone(), earlier: String::new(), version: version.clone(), place, end };
        of(file, Some(json!(start)))
    };
    Ok([start].into_iter().chain(cuts.iter().copied()).zip(ends).map(part).collect())
}

fn of(file: &Entry, part: Option<Json>) -> Partition {
    let (path, name) = (&file.path, &file.path[folder_of(&file.path).len()..]);
    Partition {
        values: Variables::from([("path".to_owned(), path.into()), ("file".to_owned(), name.into())]),
        slice: Some(Slice::File { path: path.clone(), part }),
    }
}
