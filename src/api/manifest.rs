//! BatchJobs in YAML files, and the line that each of their fields is on.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::Value as Json;
use serde_saphyr::Spanned;

use super::{
    BatchJob,
    validate::{self, Mistake, Path},
};

/// One BatchJob of a file, not yet validated.
pub struct Manifest {
    json: Json,
    outline: Spanned<Outline>,
}

/// A mistake, with the line that it is on.
#[derive(Debug)]
pub struct Located {
    pub line: u64,
    pub message: String,
}

/// The BatchJobs among the documents in `yaml`. Other kinds of resource are passed over.
pub fn read_manifests(yaml: &str) -> Result<Vec<Manifest>, Located> {
    let syntax = |error: serde_saphyr::Error| Located {
        line: error.location().map_or(1, |location| location.line()),
        // The snippet would show the lines around the mistake, and one of them may hold a password.
        message: error.without_snippet().to_string(),
    };
    let documents: Vec<Json> = serde_saphyr::from_multiple(yaml).map_err(syntax)?;
    let outlines: Vec<Spanned<Outline>> = serde_saphyr::from_multiple(yaml).map_err(syntax)?;
    let manifests: Vec<Manifest> = (documents.into_iter().zip(outlines))
        .filter(|(json, _)| is_meant_as_batch_job(json))
        .map(|(json, outline)| Manifest { json, outline })
        .collect();
    if manifests.is_empty() {
        return Err(Located { line: 1, message: "there is no document with `kind: BatchJob` here".to_owned() });
    }
    Ok(manifests)
}

fn is_meant_as_batch_job(document: &Json) -> bool {
    document["kind"].as_str().is_some_and(|kind| kind.eq_ignore_ascii_case("BatchJob"))
        || document["apiVersion"].as_str().is_some_and(|version| version.starts_with("tranche.dev"))
}

impl Manifest {
    /// The BatchJob, or every mistake in it.
    pub fn validate(&self) -> Result<BatchJob, Vec<Located>> {
        let (job, mut mistakes) = validate::document(&self.json);
        mistakes.extend(job.iter().flat_map(|job| validate::spec(&job.spec)));
        job.filter(|_| mistakes.is_empty()).ok_or_else(|| self.locate(mistakes))
    }

    pub fn locate(&self, mistakes: Vec<Mistake>) -> Vec<Located> {
        let mut located: Vec<Located> = (mistakes.into_iter())
            .map(|mistake| Located { line: self.line_of(&mistake.path), message: mistake.to_string() })
            .collect();
        located.sort_by_key(|mistake| mistake.line);
        located
    }

    /// The line of the field, or of its nearest parent that is written down.
    fn line_of(&self, path: &Path) -> u64 {
        let (mut line, mut outline) = (self.outline.referenced.line(), &self.outline.value);
        for part in path.parts() {
            let Some(child) = outline.0.iter().find(|child| child.name == part) else { break };
            (line, outline) = (child.line, &child.outline);
        }
        line
    }
}

/// The keys of a map, or the places of a list.
#[derive(Default)]
struct Outline(Vec<Child>);

struct Child {
    name: String,
    line: u64,
    outline: Outline,
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Outline::default())
    }
}

macro_rules! leaves {
    ($($method:ident($($value:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $value)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML node")
    }

    leaves!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Spanned<Outline>>()? {
            self.0.push(Child { name: self.0.len().to_string(), line: item.referenced.line(), outline: item.value });
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, outline)) = entries.next_entry::<Spanned<String>, Outline>()? {
            self.0.push(Child { line: key.referenced.line(), name: key.value, outline });
        }
        Ok(self)
    }
}
