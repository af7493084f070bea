//! Files in an S3 bucket. An object cannot be appended to, so each piece of a segment is an object.

mod client;
mod upload;

use std::{io::Read, sync::Arc};

use futures::{StreamExt, TryStreamExt};
use object_store::{
    Attribute, Attributes, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryError, aws::AmazonS3,
    client::HttpError, path::Path,
};
use tokio::runtime::Handle;

use self::upload::Upload;
use super::{Entry, Fill, Publication, Source, Store, changed_while_read, check_room};
use crate::{
    api::ErrorClass,
    connectors::{Context, Error, Result},
};

const BLOCK_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub struct Bucket {
    client: AmazonS3,
    /// `s3://NAME/`
    root: String,
    runtime: Handle,
}

impl Bucket {
    pub fn open(context: &Context, connection: Option<&str>, name: &str) -> Result<Self> {
        let client = client::connect(context, connection, name)?;
        Ok(Self { client, root: format!("s3://{name}/"), runtime: Handle::current() })
    }

    fn key(&self, path: &str) -> Result<Path> {
        Path::parse(path.strip_prefix(&self.root).unwrap_or_default()).map_err(|error| Error::fatal(error).within(path))
    }

    fn entry(&self, object: ObjectMeta) -> Entry {
        let stamp = object.e_tag.unwrap_or_default();
        Entry { path: format!("{}{}", self.root, object.location), size: object.size, stamp }
    }

    fn wait<T>(&self, path: &str, request: impl Future<Output = object_store::Result<T>>) -> Result<T> {
        self.runtime.block_on(request).map_err(|error| classify(&error, path))
    }

    fn wait_if_found<T>(
        &self,
        path: &str,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<Option<T>> {
        match self.runtime.block_on(request) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            answer => answer.map(Some).map_err(|error| classify(&error, path)),
        }
    }
}

impl Store for Bucket {
    fn stat(&self, path: &str) -> Result<Option<Entry>> {
        Ok(self.wait_if_found(path, self.client.head(&self.key(path)?))?.map(|object| self.entry(object)))
    }

    fn list(&self, folder: &str, depth: usize) -> Result<Vec<Entry>> {
        let prefix = self.key(folder)?;
        let objects = match depth {
            0 => self.wait(folder, self.client.list_with_delimiter(Some(&prefix)))?.objects,
            _ => self.wait(folder, self.client.list(Some(&prefix)).try_collect())?,
        };
        let is_hidden = |file: &Entry| file.path.get(folder.len() - 1..).is_none_or(|below| below.contains("/."));
        Ok(objects.into_iter().map(|object| self.entry(object)).filter(|file| !is_hidden(file)).collect())
    }

    fn stamps_content(&self) -> bool {
        true
    }

    fn open(&self, file: &Entry) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(Object { bucket: self.clone(), file: file.clone() }))
    }

    fn get(&self, path: &str) -> Result<Option<Box<dyn Read + Send>>> {
        let key = self.key(path)?;
        let content = self.wait_if_found(path, async { self.client.get(&key).await?.bytes().await })?;
        Ok(content.map(|bytes| Box::new(std::io::Cursor::new(bytes)) as _))
    }

    fn put(&self, path: &str, content: &[u8]) -> Result<()> {
        self.wait(path, self.client.put(&self.key(path)?, content.to_vec().into())).map(drop)
    }

    fn append(&self, segment: &str, piece: u64, content: &[u8]) -> Result<()> {
        self.put(&piece_path(segment, piece), content)
    }

    fn piece(&self, segment: &str, piece: u64) -> Option<String> {
        Some(piece_path(segment, piece))
    }

    /// The object carries the id, and a marker that follows it outlives an object that is collected.
    fn publish(&self, file: &Publication<'_>, fill: &mut Fill<'_>) -> Result<()> {
        let marker = format!("{}published-{}", file.staging, file.id);
        if self.stat(&marker)?.is_some() {
            return Ok(());
        }
        let (key, label) = (self.key(file.path)?, Attribute::Metadata("tranche-id".into()));
        let head = self.client.get_opts(&key, GetOptions { head: true, ..GetOptions::default() });
        let found = self.wait_if_found(file.path, head)?;
        let is_ours = found.is_some_and(|object| object.attributes.get(&label).is_some_and(|id| **id == *file.id));
        if !is_ours {
            check_room(self, file.path, file.if_exists)?;
            let attributes = Attributes::from_iter([(label, file.id.to_owned())]);
            let mut upload = Upload::new(self, file.path, attributes, file.staged_size);
            fill(&mut upload)?;
            upload.complete()?;
        }
        self.put(&marker, b"published")
    }

    fn remove_folder(&self, folder: &str) -> Result<()> {
        let keys = self.client.list(Some(&self.key(folder)?)).map_ok(|object| object.location).boxed();
        self.wait(folder, self.client.delete_stream(keys).try_for_each(|_| async { Ok(()) }))
    }
}

fn piece_path(segment: &str, piece: u64) -> String {
    format!("{segment}.{piece}")
}

struct Object {
    bucket: Bucket,
    file: Entry,
}

impl Source for Object {
    fn size(&self) -> u64 {
        self.file.size
    }

    fn block_size(&self) -> usize {
        BLOCK_BYTES
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let (path, key) = (&self.file.path, self.bucket.key(&self.file.path)?);
        let options = GetOptions {
            range: Some((offset..offset + buffer.len() as u64).into()),
            if_match: Some(self.file.stamp.clone()).filter(|stamp| !stamp.is_empty()),
            ..GetOptions::default()
        };
        let bytes =
            self.bucket.wait(path, async { self.bucket.client.get_opts(&key, options).await?.bytes().await })?;
        if bytes.len() != buffer.len() {
            return Err(changed_while_read(path));
        }
        buffer.copy_from_slice(&bytes);
        Ok(())
    }
}

fn classify(error: &object_store::Error, path: &str) -> Error {
    if let object_store::Error::Precondition { .. } = error {
        return changed_while_read(path);
    }
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
    let class = causes.find_map(|cause| match cause.downcast_ref::<RetryError>().and_then(RetryError::status) {
        Some(status) => (status.is_server_error() || status.as_u16() == 429).then_some(ErrorClass::Unavailable),
        None => cause.is::<HttpError>().then_some(ErrorClass::Connection),
    });
    Error { class, ..Error::fatal(error).within(path) }
}
