//! From a manifest's `path` to a store and the files in it.

use std::sync::Arc;

use globset::GlobBuilder;

use super::store::{self, Entry, Store};
use crate::{
    api::FileLocation,
    connectors::{Context, Error, Result},
    expr::{Template, Variables},
};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

pub struct Location {
    pub store: Arc<dyn Store>,
    /// With its variables filled in.
    pub path: String,
    /// The same as a glob, in which the variables match only themselves.
    glob: Option<String>,
}

impl Location {
    pub fn open(context: &Context, spec: &FileLocation) -> Result<Self> {
        let variables = &context.assignment.variables;
        let path = render(&spec.path, variables, str::to_owned)?;
        let is_glob = render(&spec.path, variables, |_| String::new())?.contains(WILDCARDS);
        let glob = is_glob.then(|| render(&spec.path, variables, globset::escape)).transpose()?;
        Ok(Self { store: store::open(context, spec.connection.as_deref(), &path)?, path, glob })
    }

    /// Those that are there, in the order of their paths.
    pub fn files(&self) -> Result<Vec<Entry>> {
        let Some(glob) = &self.glob else { return Ok(Vec::from_iter(self.store.stat(&self.path)?)) };
        let matcher = GlobBuilder::new(glob).literal_separator(true).backslash_escape(false).build();
        let matcher = matcher.map_err(Error::fatal)?.compile_matcher();
        let folder = folder_of(glob.split(WILDCARDS).next().unwrap_or_default());
        let rest = &glob[folder.len()..];
        let depth = if rest.contains("**") { usize::MAX } else { rest.matches('/').count() };
        let mut files = self.store.list(folder, depth)?;
        files.retain(|file| matcher.is_match(&file.path));
        files.sort_by(|left, right| left.path.cmp(&right.path));
        Ok(files)
    }
}

/// Fills in a path's variables, none of which may lead out of the folder that the manifest names.
pub fn render(path: &str, variables: &Variables, escape: impl Fn(&str) -> String) -> Result<String> {
    let template = Template::parse(path).map_err(Error::fatal)?;
    let climbs = |name: &String| variables.get(name).is_some_and(|it| it.to_string().split('/').any(|it| it == ".."));
    if let Some(name) = template.variables().into_iter().find(climbs) {
        return Err(Error::fatal(format!("{path}: the value of ${{{name}}} has \"..\", which would leave the folder")));
    }
    template.render(|name| variables.get(name), escape).map_err(|error| Error::fatal(error).within(path))
}

/// All up to and including the last slash.
pub fn folder_of(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
}
