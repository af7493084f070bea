//! What all checks share: the list of mistakes, and the variables that are known at a place.

use std::{collections::BTreeMap, fmt::Display};

use super::{Mistake, Path, unknown};
use crate::{
    api::{BatchJobSpec, Connection, Step},
    expr::{Expression, SelectList, Sql, Template},
    record::Type,
};

pub(super) struct Checker<'a> {
    pub spec: &'a BatchJobSpec,
    pub mistakes: Vec<Mistake>,
}

/// The variables that may be named at one place in a job.
#[derive(Clone, Default)]
pub(super) struct Scope {
    /// With their types, where those are known before the run.
    known: BTreeMap<String, Option<Type>>,
    /// Prefixes under which only the run can tell the names, such as `context.`.
    open: Vec<&'static str>,
    /// Whether a name with no dot may be a column of the record.
    columns: bool,
}

impl Scope {
    pub fn add(&mut self, name: impl Into<String>, kind: Option<Type>) {
        self.known.insert(name.into(), kind);
    }

    pub fn open(&mut self, prefix: &'static str) {
        self.open.push(prefix);
    }

    pub fn with_columns(&self) -> Self {
        Self { columns: true, ..self.clone() }
    }

    pub fn without_columns(&self) -> Self {
        Self { columns: false, ..self.clone() }
    }

    fn has(&self, name: &str) -> bool {
        self.known.contains_key(name) || self.open.iter().any(|prefix| name.starts_with(prefix)) || self.is_column(name)
    }

    pub fn is_column(&self, name: &str) -> bool {
        self.columns && !name.contains('.') && !self.known.contains_key(name)
    }

    pub fn type_of(&self, name: &str) -> Option<Type> {
        self.known.get(name).copied().flatten()
    }
}

impl<'a> Checker<'a> {
    pub fn refuse(&mut self, path: &Path, message: impl Display) {
        self.mistakes.push(Mistake { path: path.clone(), message: message.to_string() });
    }

    /// The value, or else `None` with the error noted.
    pub fn accept<T>(&mut self, path: &Path, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|error| self.refuse(path, error)).ok()
    }

    /// Refuses each entry of the list at `path` whose `key` an earlier one has.
    pub fn unique<T>(&mut self, path: &Path, items: &[T], key: impl Fn(&T) -> String) {
        let keys: Vec<String> = items.iter().map(key).collect();
        for (index, key) in keys.iter().enumerate().filter(|(index, key)| keys[..*index].contains(key)) {
            self.refuse(&path.item(index), format!("the name {key:?} is used twice"));
        }
    }

    pub fn step(&mut self, path: &Path, name: &str) -> Option<&'a Step> {
        let known = self.spec.steps.iter().map(|step| step.name.as_str());
        self.accept(path, self.spec.step(name).ok_or_else(|| unknown("step", name, known)))
    }

    /// Checks the `connection` field under `parent`.
    pub fn connection(&mut self, parent: &Path, name: &str) -> Option<&'a Connection> {
        let known = self.spec.connections.iter().map(|connection| connection.name.as_str());
        let found = self.spec.connection(name).ok_or_else(|| unknown("connection", name, known));
        self.accept(&parent.field("connection"), found)
    }

    pub fn writable_connection(&mut self, parent: &Path, name: &str) {
        if self.connection(parent, name).is_some_and(|connection| connection.read_only) {
            self.refuse(&parent.field("connection"), format!("connection {name:?} is readOnly, and this writes to it"));
        }
    }

    /// Checks an expression, and gives its type where that is known before the run.
    pub fn expression(&mut self, path: &Path, text: &str, scope: &Scope) -> Option<Type> {
        let expression = self.accept(path, Expression::parse(text))?;
        self.variables(path, expression.variables(), scope);
        if let (Some(column), false) = (expression.columns().first(), scope.columns) {
            self.refuse(path, format!("there is no record here, so no column {column:?}; a variable is :{column}"));
        }
        self.accept(path, expression.check(|name| scope.type_of(name)))?
    }

    pub fn condition(&mut self, path: &Path, text: &str, scope: &Scope) {
        if let Some(kind) = self.expression(path, text, scope).filter(|it| !matches!(it, Type::Boolean | Type::Null)) {
            self.refuse(path, format!("must be true or false, but it is a {kind}"));
        }
    }

    pub fn select_list(&mut self, path: &Path, text: &str, scope: &Scope) {
        if let Some(list) = self.accept(path, SelectList::parse(text)) {
            self.variables(path, list.variables(), scope);
            self.accept(path, list.check(|name| scope.type_of(name)));
        }
    }

    /// Checks a statement in a database's own dialect, and gives the variables that it names.
    pub fn sql(&mut self, path: &Path, text: &str, scope: &Scope) -> Vec<String> {
        let variables = self.accept(path, Sql::parse(text)).map(|sql| sql.variables()).unwrap_or_default();
        self.variables(path, variables, scope)
    }

    /// Checks text with `${name}` in it, and gives the variables that it names.
    pub fn template(&mut self, path: &Path, text: &str, scope: &Scope) -> Vec<String> {
        let variables = self.accept(path, Template::parse(text)).map(|text| text.variables()).unwrap_or_default();
        self.variables(path, variables, scope)
    }

    fn variables(&mut self, path: &Path, names: Vec<String>, scope: &Scope) -> Vec<String> {
        for name in names.iter().filter(|name| !scope.has(name)) {
            let mut parts = name.split('.');
            let message = match (parts.next(), parts.next()) {
                (Some("steps"), Some(step))
                    if self.spec.step(step).is_some() && !scope.has(&format!("steps.{step}.read")) =>
                {
                    format!("variable {name:?} is from step {step:?}, which cannot have run yet; add it to `after`")
                }
                (Some("context"), Some(_)) => {
                    format!("variable {name:?} cannot be set yet: no step before this one exports anything")
                }
                _ => unknown("variable", name, scope.known.keys().map(String::as_str)),
            };
            self.refuse(path, message);
        }
        names
    }
}
