//! The hidden folder beside a file, in which its records wait until it is whole.

use std::{
    io::{self, Read},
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
}

/// What lies past its `bytes` was never committed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Segment {
    pub name: String,
    pub pieces: u64,
    pub bytes: u64,
}

impl Staged {
    pub fn new(encoder: &Encoder) -> Self {
        let (schema, layout) = (encoder.schema.clone(), encoder.layout.clone());
        Self { schema, layout, segments: Vec::new(), totals: Totals::default(), scales: Vec::new(), is_finished: false }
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
        self.store.append(&format!("{}{}", self.folder, segment.name), segment.pieces, content)?;
        (segment.pieces, segment.bytes) = (segment.pieces + 1, segment.bytes + content.len() as u64);
        Ok(())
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

    /// The committed bytes of the segments, one after another.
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
            if self.taken == segment.bytes {
                (self.waiting, self.piece, self.taken, self.open) = (rest, 0, 0, Box::new(io::empty()));
                continue;
            }
            let length = (&mut self.open).take(segment.bytes - self.taken).read(buffer)?;
            if length > 0 {
                self.taken += length as u64;
                return Ok(length);
            }
            let (store, path) = (&self.staging.store, format!("{}{}", self.staging.folder, segment.name));
            let piece = store.piece(&path, self.piece).filter(|_| self.piece < segment.pieces);
            let found = piece.map_or(Ok(None), |piece| store.get(&piece)).map_err(io::Error::other)?;
            (self.open, self.piece) = (found.ok_or_else(|| io::Error::other(lost(&path)))?, self.piece + 1);
        }
        Ok(0)
    }
}
