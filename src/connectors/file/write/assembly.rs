//! Making a file of what its partitions staged.

use std::io::{self, BufRead, BufReader, Write};

use serde_json::json;

use super::{
    encoder::Encoder,
    parquet,
    staging::{Staged, Staging},
};
use crate::{
    api::{Compression, FileFormat, digest},
    connectors::{
        Error, Result,
        file::{from_io, store::Publication, totals::Controls},
    },
    record::Schema,
};

const BLOCK_BYTES: usize = 256 << 10;

/// `schema` is that of the records, for a file to which no partition has given one.
pub fn publish(staging: &Staging, parts: Vec<Staged>, schema: &Schema) -> Result<()> {
    let (spec, path, id) = (&staging.spec, staging.path()?, &staging.context.assignment.checkpoint);
    let telling = parts.iter().rev().max_by_key(|part| (part.totals.count > 0, part.schema.columns.len()));
    let encoder = Encoder::new(spec, &path, telling.map_or(schema, |part| &part.schema))?;
    let mut whole = Staged::new(&encoder);
    whole.is_sealed = parts.iter().all(|part| part.is_sealed);
    for part in parts.into_iter().filter(|part| part.totals.count > 0) {
        part.check_layout(&whole.layout, &path)?;
        whole.totals.merge(&part.totals)?;
        whole.scales.resize(part.scales.len(), 0);
        whole.scales.iter_mut().zip(part.scales).for_each(|(most, scale)| *most = scale.max(*most));
        whole.segments.extend(part.segments);
    }
    let is_text = encoder.format != FileFormat::Parquet;
    let controls = Controls::of(&spec.layout)?.records(&whole.totals, &staging.context.assignment.variables)?;
    let (head, tail) = encoder.text.surroundings(&controls).map_err(|why| Error::fatal(why).within(&path))?;
    let compression = spec.compression.unwrap_or(Compression::of(&path).0);
    let staged_whole = match &whole.segments[..] {
        [only] if whole.is_sealed && is_text && compression == Compression::None && tail.is_empty() => {
            staging.path_if_headed(only, &head)?
        }
        _ => None,
    };
    let file = Publication {
        path: &path,
        staging: &staging.folder,
        id: &digest(json!([staging.folder, id.repository, path, whole.segments]).to_string(), 32),
        if_exists: spec.if_exists,
        staged_size: whole.segments.iter().map(|segment| segment.bytes.range().end).sum(),
        staged_whole: staged_whole.as_deref(),
    };
    staging.store.publish(&file, &mut |out| {
        let mut records = BufReader::with_capacity(BLOCK_BYTES, staging.read(&whole.segments));
        if !is_text {
            return parquet::write(&whole, spec.compression, &mut records, out).map_err(|error| from_io(error, &path));
        }
        let mut copy = |out: &mut dyn Write| {
            // Each record of an array is staged after a comma.
            if encoder.format == FileFormat::Json && !records.fill_buf()?.is_empty() {
                records.consume(1);
            }
            out.write_all(&head)?;
            io::copy(&mut records, out)?;
            out.write_all(&tail)
        };
        compress(compression, out, &mut copy).map_err(|it| from_io(it, &path))
    })
}

fn compress(
    compression: Compression,
    out: &mut dyn Write,
    fill: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    match compression {
        Compression::None => fill(out),
        Compression::Gzip => {
            let mut packer = flate2::write::GzEncoder::new(out, flate2::Compression::default());
            fill(&mut packer).and_then(|()| packer.try_finish())
        }
        Compression::Zstd => {
            let mut packer = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
            packer.include_checksum(true)?;
            fill(&mut packer).and_then(|()| packer.do_finish())
        }
    }
}
