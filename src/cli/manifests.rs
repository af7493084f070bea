//! Reading manifest files, and `tranche validate`.

use std::{
    io::Read,
    path::{Path, PathBuf},
    process::ExitCode,
};

use jiff::Timestamp;
use kube::ResourceExt;

use super::INVALID;
use crate::{
    api::{BatchJob, Located, Manifest, read_manifests},
    plan::{Definition, Source},
};

/// More than the API server would take.
const MAX_FILE_BYTES: u64 = 4 << 20;

/// A BatchJob that has passed validation, and where it came from.
pub(super) struct Loaded {
    pub manifest: Manifest,
    pub job: BatchJob,
    pub name: String,
}

impl Loaded {
    /// The run that this asks for. Its definition, if it names one, is looked for among `others`.
    pub fn source<'a>(&'a self, others: &'a [Loaded], namespace: Option<&'a str>) -> Source<'a> {
        let spec = &self.job.spec;
        Source {
            namespace: namespace.or(self.job.metadata.namespace.as_deref()).unwrap_or("default"),
            name: &self.name,
            spec,
            parent: others.iter().find(|other| spec.from.as_ref() == Some(&other.name)).map(|parent| &parent.job.spec),
            created: Timestamp::now(),
            image: None,
        }
    }
}

/// The file's BatchJobs, or every mistake in them. `-` is standard input.
pub(super) fn load(file: &Path) -> Result<Vec<Loaded>, Vec<Located>> {
    let text = read(file).map_err(|error| vec![Located { line: 1, message: format!("cannot be read: {error}") }])?;
    let (mut loaded, mut mistakes) = (Vec::new(), Vec::new());
    for manifest in read_manifests(&text).map_err(|mistake| vec![mistake])? {
        match manifest.validate() {
            Ok(job) => loaded.push(Loaded { manifest, name: job.name_any(), job }),
            Err(found) => mistakes.extend(found),
        }
    }
    if mistakes.is_empty() { Ok(loaded) } else { Err(mistakes) }
}

fn read(file: &Path) -> std::io::Result<String> {
    let input: Box<dyn Read> =
        if file == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(file)?) };
    let text = std::io::read_to_string(input.take(MAX_FILE_BYTES + 1))?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(std::io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(text)
}

pub(super) fn report(file: &Path, mistakes: &[Located]) -> ExitCode {
    for Located { line, message } in mistakes {
        eprintln!("{}:{line}: {message}", file.display());
    }
    ExitCode::from(INVALID)
}

pub(super) fn validate(files: &[PathBuf]) -> ExitCode {
    let mut code = ExitCode::SUCCESS;
    for file in files {
        match load(file).map_or_else(|mistakes| mistakes, |jobs| parameter_mistakes(&jobs)) {
            mistakes if mistakes.is_empty() => println!("{}: valid", file.display()),
            mistakes => code = report(file, &mistakes),
        }
    }
    code
}

/// What only resolving a run's parameters shows. A run whose definition is in another file cannot be resolved.
fn parameter_mistakes(jobs: &[Loaded]) -> Vec<Located> {
    let runs = jobs.iter().filter(|loaded| !loaded.job.spec.is_definition());
    let sources = runs.map(|run| (run, run.source(jobs, None)));
    let resolvable = sources.filter(|(_, source)| source.spec.from.is_some() == source.parent.is_some());
    resolvable
        .flat_map(|(run, source)| run.manifest.locate(Definition::resolve(source).err().unwrap_or_default()))
        .collect()
}
