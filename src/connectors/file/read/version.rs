//! Telling whether a file is still the one that a checkpoint was made in.

use std::io::BufRead;

use serde::{Deserialize, Serialize};

use crate::connectors::{
    Result,
    file::{
        from_io,
        store::{Entry, Store, Tail},
    },
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Version {
    size: u64,
    stamp: String,
    /// Recognizes the same content under another stamp: a file that was touched, or put back from a copy.
    checksum: Option<u32>,
}

impl Version {
    pub fn of(store: &dyn Store, file: &Entry) -> Result<Self> {
        let checksum = (!store.stamps_content()).then(|| checksum(store, file)).transpose()?;
        Ok(Self { size: file.size, stamp: file.stamp.clone(), checksum })
    }

    pub fn is_that_of(&self, store: &dyn Store, file: &Entry) -> Result<bool> {
        Ok(match self.checksum {
            _ if self.size != file.size => false,
            Some(earlier) if self.stamp != file.stamp => earlier == checksum(store, file)?,
            _ => self.stamp == file.stamp,
        })
    }
}

fn checksum(store: &dyn Store, file: &Entry) -> Result<u32> {
    let (mut content, mut hasher) = (Tail::buffered(&store.open(file)?, 0), crc32fast::Hasher::new());
    loop {
        let block = content.fill_buf().map_err(|error| from_io(error, &file.path))?;
        if block.is_empty() {
            return Ok(hasher.finalize());
        }
        hasher.update(block);
        let length = block.len();
        content.consume(length);
    }
}
