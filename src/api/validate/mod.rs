//! Finds every mistake in a BatchJob before anything runs.
//!
//! [`document`] checks the shape against the CRD's schema, as the API server would. [`spec`] checks what a schema
//! cannot: names that refer to each other, expressions and variables.

mod checker;
mod chunk;
mod file;
mod flow;
mod http;
mod job;
mod kafka;
mod own_code;
mod schedule;
mod schema;
mod shape;
mod step;

use std::fmt;

pub use job::spec;
pub use schema::SPEC_SCHEMA;
pub use shape::document;

#[derive(Clone, Debug, PartialEq)]
pub struct Mistake {
    pub path: Path,
    pub message: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.0.as_str() {
            "" => f.write_str(&self.message),
            path => write!(f, "{path}: {}", self.message),
        }
    }
}

/// A field's place in a manifest: `spec.steps[0].name`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Path(String);

impl Path {
    pub fn spec() -> Self {
        Self("spec".to_owned())
    }

    pub fn field(&self, name: &str) -> Self {
        Self(if self.0.is_empty() { name.to_owned() } else { format!("{}.{name}", self.0) })
    }

    pub fn item(&self, index: usize) -> Self {
        Self(format!("{}[{index}]", self.0))
    }

    /// The items of the list `name`, each with its place.
    fn each<'a, T>(&self, name: &str, items: &'a [T]) -> impl Iterator<Item = (Self, &'a T)> + use<'a, T> {
        let list = self.field(name);
        items.iter().enumerate().map(move |(index, item)| (list.item(index), item))
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &str> {
        self.0.split(['.', '[', ']']).filter(|part| !part.is_empty())
    }
}

/// Says that `name` is not a known `thing`, and which one may have been meant.
pub fn unknown<'a>(thing: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    crate::expr::ExprError::unknown(thing, name, known).to_string()
}
