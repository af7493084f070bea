//! Where files are kept. Paths are as users write them, and those of folders are empty or end with a slash.

mod s3;
mod volume;

use std::{
    io::{self, Read, Write},
    sync::Arc,
};

use crate::{
    api::IfExists,
    connectors::{Context, Error, Result},
};

#[derive(Clone, Debug)]
pub struct Entry {
    pub path: String,
    pub size: u64,
    /// Differs once the file has been written again.
    pub stamp: String,
}

pub trait Store: Send + Sync {
    fn stat(&self, path: &str) -> Result<Option<Entry>>;

    /// The files in a folder, and in those up to `depth` below it, but none that is hidden.
    fn list(&self, folder: &str, depth: usize) -> Result<Vec<Entry>>;

    /// Whether the same content always has the same stamp.
    fn stamps_content(&self) -> bool;

    fn open(&self, file: &Entry) -> Result<Arc<dyn Source>>;

    /// The content of a file that was written by `put` or `append`.
    fn get(&self, path: &str) -> Result<Option<Box<dyn Read + Send>>>;

    /// Writes a small file, whole and durably.
    fn put(&self, path: &str, content: &[u8]) -> Result<()>;

    /// Adds the piece of this number to a segment, durably.
    fn append(&self, segment: &str, piece: u64, content: &[u8]) -> Result<()>;

    /// The file that holds a segment's piece, if no earlier piece is in it.
    fn piece(&self, segment: &str, piece: u64) -> Option<String>;

    /// Makes what `fill` writes appear under its name, at once. Called again with the same `id`, it does nothing.
    fn publish(&self, file: &Publication<'_>, fill: &mut Fill<'_>) -> Result<()>;

    fn remove_folder(&self, folder: &str) -> Result<()>;
}

pub type Fill<'a> = dyn FnMut(&mut (dyn Write + Send)) -> Result<()> + 'a;

pub struct Publication<'a> {
    pub path: &'a str,
    /// A hidden folder on the same volume, or in the same bucket.
    pub staging: &'a str,
    /// Tells this file from any that another run wrote.
    pub id: &'a str,
    pub if_exists: IfExists,
    pub staged_size: u64,
    /// A segment that will not change, and that is the same as what `fill` writes if it has `staged_size`.
    pub staged_whole: Option<&'a str>,
}

/// An open file. Reading fails once it is no longer as it was when it was opened.
pub trait Source: Send + Sync {
    fn size(&self) -> u64;

    /// How much is worth reading at once.
    fn block_size(&self) -> usize;

    /// Fills all of `buffer`.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;
}

/// A source from an offset on.
pub struct Tail {
    pub source: Arc<dyn Source>,
    pub offset: u64,
}

impl Tail {
    pub fn buffered(source: &Arc<dyn Source>, offset: u64) -> io::BufReader<Self> {
        io::BufReader::with_capacity(source.block_size(), Self { source: source.clone(), offset })
    }
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.size().saturating_sub(self.offset).min(buffer.len() as u64) as usize;
        if length > 0 {
            self.source.read_at(self.offset, &mut buffer[..length]).map_err(io::Error::other)?;
        }
        self.offset += length as u64;
        Ok(length)
    }
}

pub fn open(context: &Context, connection: Option<&str>, path: &str) -> Result<Arc<dyn Store>> {
    Ok(match path.strip_prefix("s3://") {
        Some(rest) => Arc::new(s3::Bucket::open(context, connection, rest.split('/').next().unwrap_or_default())?),
        None => Arc::new(volume::Volume),
    })
}

/// Fails if writing `path` would replace a file that is to be kept.
pub fn check_room(store: &dyn Store, path: &str, if_exists: IfExists) -> Result<()> {
    match if_exists == IfExists::Fail && store.stat(path)?.is_some() {
        true => Err(Error::fatal(format!("{path} exists already: move it away, or set `ifExists: replace`"))),
        false => Ok(()),
    }
}

fn changed_while_read(path: &str) -> Error {
    Error::fatal(format!("{path} changed while it was being read. Was it still being written?"))
}

/// A name that no other worker picks.
pub fn unique_name() -> String {
    format!("{:016x}", rand::random::<u64>())
}
