//! An object that is written as a stream, and appears when it is complete.

use std::io::{self, Write};

use object_store::{Attributes, MultipartUpload, ObjectStore, PutMultipartOptions, PutOptions};

use super::Bucket;
use crate::connectors::Result;

const MIN_PART_BYTES: u64 = 8 << 20;
/// S3 takes twice as many, which leaves room for a size that was guessed too low.
const PLANNED_PARTS: u64 = 5000;

pub struct Upload<'a> {
    bucket: &'a Bucket,
    path: &'a str,
    attributes: Attributes,
    part_bytes: usize,
    part: Vec<u8>,
    /// Begun once there is more than one part.
    parts: Option<Box<dyn MultipartUpload>>,
}

impl<'a> Upload<'a> {
    pub fn new(bucket: &'a Bucket, path: &'a str, attributes: Attributes, rough_size: u64) -> Self {
        let part_bytes = MIN_PART_BYTES.max(rough_size / PLANNED_PARTS) as usize;
        Self { bucket, path, attributes, part_bytes, part: Vec::new(), parts: None }
    }

    fn send_part(&mut self) -> Result<()> {
        let (bucket, path) = (self.bucket, self.path);
        let parts = match &mut self.parts {
            Some(parts) => parts,
            none => {
                let options = PutMultipartOptions { attributes: self.attributes.clone(), ..Default::default() };
                none.insert(bucket.wait(path, bucket.client.put_multipart_opts(&bucket.key(path)?, options))?)
            }
        };
        bucket.wait(path, parts.put_part(std::mem::take(&mut self.part).into()))
    }

    pub fn complete(mut self) -> Result<()> {
        let (bucket, path) = (self.bucket, self.path);
        if self.parts.is_some() {
            self.send_part()?;
        }
        match &mut self.parts {
            Some(parts) => bucket.wait(path, parts.complete())?,
            None => {
                let options = PutOptions { attributes: self.attributes.clone(), ..Default::default() };
                let content = std::mem::take(&mut self.part).into();
                bucket.wait(path, bucket.client.put_opts(&bucket.key(path)?, content, options))?
            }
        };
        self.parts = None;
        Ok(())
    }
}

impl Write for Upload<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.part.len() == self.part_bytes && !bytes.is_empty() {
            self.send_part().map_err(io::Error::other)?;
        }
        let length = bytes.len().min(self.part_bytes - self.part.len());
        self.part.reserve_exact(self.part_bytes - self.part.len());
        self.part.extend_from_slice(&bytes[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Upload<'_> {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.parts.as_mut().map(|parts| self.bucket.wait(self.path, parts.abort())) {
            tracing::warn!("the parts of an upload were left behind: {error}");
        }
    }
}
