//! Files on a mounted volume.

use std::{
    fs::{self, File, Metadata},
    io::{self, BufWriter, ErrorKind, Read, Write},
    os::unix::fs::{FileExt, MetadataExt},
    sync::Arc,
};

use super::{Entry, Fill, Publication, Source, Store, changed_while_read, check_room, unique_name};
use crate::connectors::{
    Result,
    file::{from_io, location::folder_of},
};

const BLOCK_BYTES: usize = 128 << 10;

pub struct Volume;

impl Store for Volume {
    fn stat(&self, path: &str) -> Result<Option<Entry>> {
        let found = optional(fs::metadata(path)).map_err(at(path))?.filter(Metadata::is_file);
        Ok(found.map(|file| Entry {
            path: path.to_owned(),
            size: file.len(),
            // A copy can keep the time of the last write, but not that of the last change.
            stamp: format!("{}.{}", file.ctime(), file.ctime_nsec()),
        }))
    }

    fn list(&self, folder: &str, depth: usize) -> Result<Vec<Entry>> {
        let mut files = Vec::new();
        for child in optional(fs::read_dir(or_here(folder))).map_err(at(folder))?.into_iter().flatten() {
            let child = child.map_err(at(folder))?;
            let path = format!("{folder}{}", child.file_name().display());
            match child.file_type().map_err(at(&path))?.is_dir() {
                _ if path[folder.len()..].starts_with('.') => {}
                true if depth > 0 => files.extend(self.list(&format!("{path}/"), depth - 1)?),
                true => {}
                false => files.extend(self.stat(&path)?),
            }
        }
        Ok(files)
    }

    fn stamps_content(&self) -> bool {
        false
    }

    fn open(&self, entry: &Entry) -> Result<Arc<dyn Source>> {
        let file = File::open(&entry.path).map_err(at(&entry.path))?;
        let opened = file.metadata().map_err(at(&entry.path))?;
        if opened.len() != entry.size {
            return Err(changed_while_read(&entry.path));
        }
        Ok(Arc::new(OpenFile { file, opened, path: entry.path.clone() }))
    }

    fn get(&self, path: &str) -> Result<Option<Box<dyn Read + Send>>> {
        Ok(optional(File::open(path)).map_err(at(path))?.map(|file| Box::new(file) as _))
    }

    fn put(&self, path: &str, content: &[u8]) -> Result<()> {
        let draft = format!("{}.{}", folder_of(path), unique_name());
        self.append(&draft, 0, content)?;
        rename(&draft, path).map_err(at(path))
    }

    fn append(&self, segment: &str, piece: u64, content: &[u8]) -> Result<()> {
        let append = || {
            let mut file = if piece == 0 { create(segment) } else { File::options().append(true).open(segment) }?;
            file.write_all(content)?;
            file.sync_data()
        };
        append().map_err(at(segment))
    }

    fn piece(&self, segment: &str, piece: u64) -> Option<String> {
        (piece == 0).then(|| segment.to_owned())
    }

    /// The whole file is first moved into a folder named by its id, which only one worker can do. From then on that
    /// folder tells whether it has been published, even if the file has since been collected.
    fn publish(&self, file: &Publication<'_>, fill: &mut Fill<'_>) -> Result<()> {
        let ready = format!("{}ready-{}", file.staging, file.id);
        let is_there = |path: &str| fs::exists(path).map_err(at(path));
        if !is_there(&ready)? {
            check_room(self, file.path, file.if_exists)?;
            let draft = format!("{}draft-{}", file.staging, unique_name());
            let drafted = write_draft(&draft, file, fill).and_then(|()| rename(&draft, &ready).map_err(at(&ready)));
            if drafted.is_err() {
                self.remove_folder(&draft)?;
                if !is_there(&ready)? {
                    return drafted;
                }
            }
        }
        let whole = format!("{ready}/whole");
        if is_there(&whole)? {
            check_room(self, file.path, file.if_exists)?;
            make_folder(folder_of(file.path)).and_then(|()| rename(&whole, file.path)).map_err(at(file.path))?;
        }
        Ok(())
    }

    fn remove_folder(&self, folder: &str) -> Result<()> {
        optional(fs::remove_dir_all(folder)).map(drop).map_err(at(folder))
    }
}

fn write_draft(draft: &str, file: &Publication<'_>, fill: &mut Fill<'_>) -> Result<()> {
    let (path, whole) = (file.path, format!("{draft}/whole"));
    // A rename would replace a folder that is empty.
    create(&format!("{draft}/keep")).map_err(at(path))?;
    let is_intact = |segment: &&str| fs::metadata(segment).is_ok_and(|it| it.len() == file.staged_size);
    // Some volumes have no hard links.
    if file.staged_whole.filter(is_intact).is_some_and(|segment| fs::hard_link(segment, &whole).is_ok()) {
        return sync_folder_of(&whole).map_err(at(path));
    }
    let mut out = BufWriter::with_capacity(BLOCK_BYTES, create(&whole).map_err(at(path))?);
    fill(&mut out)?;
    out.flush().and_then(|()| out.get_ref().sync_data()).map_err(at(path))
}

struct OpenFile {
    file: File,
    opened: Metadata,
    path: String,
}

impl Source for OpenFile {
    fn size(&self) -> u64 {
        self.opened.len()
    }

    fn block_size(&self) -> usize {
        BLOCK_BYTES
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let read = self.file.read_exact_at(buffer, offset);
        let state = |file: &Metadata| (file.len(), file.mtime(), file.mtime_nsec());
        if state(&self.file.metadata().map_err(at(&self.path))?) != state(&self.opened) {
            return Err(changed_while_read(&self.path));
        }
        read.map_err(at(&self.path))
    }
}

/// Makes a file whose name outlives a power cut.
fn create(path: &str) -> io::Result<File> {
    make_folder(folder_of(path))?;
    let file = File::create_new(path)?;
    sync_folder_of(path).map(|()| file)
}

fn make_folder(folder: &str) -> io::Result<()> {
    if fs::exists(or_here(folder))? {
        return Ok(());
    }
    let folder = folder.trim_end_matches('/');
    make_folder(folder_of(folder))?;
    fs::create_dir_all(folder)?;
    sync_folder_of(folder)
}

fn rename(from: &str, to: &str) -> io::Result<()> {
    fs::rename(from, to)?;
    sync_folder_of(to)
}

fn sync_folder_of(path: &str) -> io::Result<()> {
    File::open(or_here(folder_of(path)))?.sync_all()
}

fn or_here(folder: &str) -> &str {
    if folder.is_empty() { "." } else { folder }
}

fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn at(path: &str) -> impl Fn(io::Error) -> crate::connectors::Error {
    move |error| from_io(error, path)
}
