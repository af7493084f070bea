//! The hidden folder beside a file, in which its records wait until it is whole.

use std::{
    io::{self, Read},
    ops::Range,
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::encoder::Encoder;
use crate::{
    api::{FileWriter, digest},
    connectors::{
        Context, Error, Result,
        file::{
            from_io,
            location::{folder_of, render},
            store::{self, Store, check_room},
            totals::Totals,
        },
    },
    record::Schema,
};

const PARTITION_VARIABLE: &str = "${partition.";

/// What a partition has written: the writer's state in its checkpoint.
#[derive(Clone, Serialize, Deserialize)]
pub struct Staged {
    /// The file's columns.
    pub schema: Schema,
    /// A digest of all that decides a record's bytes.
    pub layout: String,
    pub segments: Vec<Segment>,
    pub totals: Totals,
    /// For Parquet: the most decimal places that each column has had.
    pub scales: Vec<u8>,
    pub is_finished: bool,
    /// It has one segment, and was finished by the worker of that segment. So nobody is left who could append to it.
    #[serde(default)]
    pub is_sealed: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Segment {
    pub name: String,
    pub pieces: u64,
    pub bytes: Extent,
}

/// Where a segment's records lie. What is past their end was never committed.
///
/// A release that knows of no heads cannot read the second form, and so cannot take a head for records.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Extent {
    UpTo(u64),
    /// The file's head comes first, so that the segment may become the file with no copy.
    Between(u64, u64),
}

impl Extent {
    pub fn new(start: u64, end: u64) -> Self {
        if start == 0 { Self::UpTo(end) } else { Self::Between(start, end) }
    }

    pub fn range(self) -> Range<u64> {
        match self {
            Self::UpTo(end) => 0..end,
            Self::Between(start, end) => start..end,
        }
    }
}

impl Staged {
    pub fn new(encoder: &Encoder) -> Self {
        let (schema, layout) = (encoder.schema.clone(), encoder.layout.clone());
        let (segments, totals, scales) = Default::default();
        Self { schema, layout, segments, totals, scales, is_finished: false, is_sealed: false }
    }

    pub fn check_layout(&self, layout: &str, path: &str) -> Result<()> {
        let advice = "If the step was edited, put it back or start a new instance; if its input files differ, list \
                      the `columns`";
        let refusal = || Error::fatal(format!("{path} was begun with other columns or another format. {advice}"));
        (self.layout == layout).then_some(()).ok_or_else(refusal)
    }
}

pub struct Staging {
    pub context: Arc<Context>,
    pub spec: FileWriter,
    pub store: Arc<dyn Store>,
    pub folder: String,
}

impl Staging {
    /// All partitions of a step find the same one, and so does a restart.
    pub fn open(context: &Arc<Context>, spec: &FileWriter) -> Result<Self> {
        let (assignment, id) = (&context.assignment, &context.assignment.checkpoint);
        let common = spec.location.path.split(PARTITION_VARIABLE).next().unwrap_or_default();
        let common = render(common, &assignment.variables, str::to_owned)?;
        let writer = assignment.step.chunk().and_then(|chunk| chunk.files().position(|other| other == spec));
        let key = digest(json!([id.job_name, id.job_key, id.step, id.generation, writer]).to_string(), 16);
        let store = store::open(context, spec.location.connection.as_deref(), &common)?;
        let folder = format!("{}.tranche-{key}/", folder_of(&common));
        Ok(Self { context: context.clone(), spec: spec.clone(), store, folder })
    }

    /// Whether all partitions write one file.
    pub fn is_shared(&self) -> bool {
        !self.spec.location.path.contains(PARTITION_VARIABLE)
    }

    pub fn path(&self) -> Result<String> {
        render(&self.spec.location.path, &self.context.assignment.variables, str::to_owned)
    }

    /// Fails before the first record if the file could not be published.
    pub fn reserve(&self, path: &str) -> Result<()> {
        let id = &self.context.assignment.checkpoint;
        if !self.is_shared() {
            // Of two partitions with one path, at least one sees the other's claim.
            let claims = format!("{}claims-{}/", self.folder, digest(format!("{} {path}", id.plan_hash), 16));
            self.store.put(&format!("{claims}{}", id.partition), path.as_bytes())?;
            if self.store.list(&claims, 0)?.len() > 1 {
                let advice =
                    "add ${partition.index} to the path, or take its partition variables out to share one file";
                return Err(Error::fatal(format!("another partition writes {path} too: {advice}")));
            }
        }
        check_room(&*self.store, path, self.spec.if_exists)
    }

    pub fn append(&self, segment: &mut Segment, content: &[u8]) -> Result<()> {
        self.store.append(&self.segment_path(segment), segment.pieces, content)?;
        let Range { start, end } = segment.bytes.range();
        (segment.pieces, segment.bytes) = (segment.pieces + 1, Extent::new(start, end + content.len() as u64));
        Ok(())
    }

    fn segment_path(&self, segment: &Segment) -> String {
        format!("{}{}", self.folder, segment.name)
    }

    /// The path of a segment, if it is one file and starts with exactly this head.
    pub fn path_if_headed(&self, segment: &Segment, head: &[u8]) -> Result<Option<String>> {
        let (path, mut found) = (self.segment_path(segment), Vec::new());
        let is_one_file = self.store.piece(&path, 1).is_none();
        let Some(content) = (if is_one_file { self.store.get(&path)? } else { None }) else { return Ok(None) };
        content.take(segment.bytes.range().start).read_to_end(&mut found).map_err(|error| from_io(error, &path))?;
        Ok(Some(path).filter(|_| found == head))
    }

    pub fn leave_list(&self, staged: &Staged) -> Result<()> {
        let path = self.list_path(self.context.assignment.checkpoint.partition);
        self.store.put(&path, json!(staged).to_string().as_bytes())
    }

    /// What each partition left.
    pub fn lists(&self) -> Result<Vec<Staged>> {
        let load = |partition| {
            let (path, mut content) = (self.list_path(partition), Vec::new());
            let mut list = self.store.get(&path)?.ok_or_else(|| lost(&path))?;
            list.read_to_end(&mut content).map_err(|error| from_io(error, &path))?;
            serde_json::from_slice(&content).map_err(|_| lost(&path))
        };
        (0..self.context.assignment.partitions).map(load).collect()
    }

    fn list_path(&self, partition: u32) -> String {
        format!("{}{partition}.done", self.folder)
    }

    /// The committed records of the segments, one after another.
    pub fn read<'a>(&'a self, segments: &'a [Segment]) -> impl Read + 'a {
        Segments { staging: self, waiting: segments, piece: 0, taken: 0, open: Box::new(io::empty()) }
    }

    pub fn remove(&self) -> Result<()> {
        self.store.remove_folder(&self.folder)
    }
}

fn lost(path: &str) -> Error {
    Error::fatal(format!(
        "{path}, which held committed records, is missing or cut short. All of the step's pods must see one lasting \
         volume, and the file's folder must stay the same on a restart. Bring it back, or start a new instance"
    ))
}

struct Segments<'a> {
    staging: &'a Staging,
    /// Reading is in the first: `piece` is its next, and `taken` of its bytes are read.
    waiting: &'a [Segment],
    piece: u64,
    taken: u64,
    open: Box<dyn Read + Send>,
}

impl Read for Segments<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some((segment, rest)) = self.waiting.split_first().filter(|_| !buffer.is_empty()) {
            let Range { start, end } = segment.bytes.range();
            if self.taken == end {
                (self.waiting, self.piece, self.taken, self.open) = (rest, 0, 0, Box::new(io::empty()));
                continue;
            }
            self.taken += io::copy(&mut (&mut self.open).take(start.saturating_sub(self.taken)), &mut io::sink())?;
            let length = (&mut self.open).take(end - self.taken).read(buffer)?;
            if length > 0 {
                self.taken += length as u64;
                return Ok(length);
            }
            let (store, path) = (&self.staging.store, self.staging.segment_path(segment));
            let piece = store.piece(&path, self.piece).filter(|_| self.piece < segment.pieces);
            let found = piece.map_or(Ok(None), |piece| store.get(&piece)).map_err(io::Error::other)?;
            (self.open, self.piece) = (found.ok_or_else(|| io::Error::other(lost(&path)))?, self.piece + 1);
        }
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A publication's id is a digest of its segments, so they must also be written as they were.
    #[test]
    fn what_the_first_release_staged_is_read_whole() {
        let segments = json!([{"name": "0-1-a", "pieces": 2, "bytes": 40}]);
        let stored = json!({
            "schema": Schema::default(), "layout": "", "segments": segments, "totals": {"count": 4, "sums": []},
            "scales": [], "is_finished": true,
        });
        let staged: Staged = serde_json::from_value(stored).unwrap();
        assert_eq!((staged.segments[0].bytes.range(), staged.is_sealed), (0..40, false));
        assert_eq!(json!(staged.segments), segments);
    }
}
