//! The columns that a reader gives, and how a record's fields become a row of them.

use std::{collections::HashMap, sync::Arc};

use super::Settings;
use crate::{
    api::FileColumn,
    connectors::file::style::Style,
    record::{Column, Schema, Type, Value},
};

const MAX_COLUMNS: usize = 10_000;

pub struct Columns {
    pub schema: Arc<Schema>,
    pub styles: Vec<Style>,
    /// The job lists them, so a file's other fields are passed over.
    pub are_listed: bool,
    trims: bool,
    by_name: HashMap<String, usize>,
    /// None where several columns share the key.
    by_key: HashMap<String, Option<usize>>,
}

impl Columns {
    /// The job's `columns`, or else those `found` in a file. One with no type has that of the step's table, or
    /// else the one that it was found with.
    pub fn new(settings: &Settings, found: &Schema) -> Result<Arc<Self>, String> {
        if found.columns.len() > MAX_COLUMNS {
            return Err(format!("there are more than {MAX_COLUMNS} columns"));
        }
        let (spec, listed) = (&settings.spec, &settings.spec.layout.columns);
        let unlisted = found.names().map(|name| {
            let name = find(&settings.table, name).map_or(name, |column| &column.name);
            FileColumn { name: name.to_owned(), ..FileColumn::default() }
        });
        let wanted = if listed.is_empty() { unlisted.collect() } else { listed.clone() };
        let (mut schema, mut styles) = (Schema::default(), Vec::new());
        let (mut by_name, mut by_key) = (HashMap::new(), HashMap::new());
        for (index, column) in wanted.iter().enumerate() {
            let kind_in = |schema| find(schema, &column.name).map(|it| it.kind);
            let in_table = kind_in(&settings.table).filter(|kind| !matches!(kind, Type::Null | Type::Opaque));
            let implied = column.implied_decimals.map(|_| Type::Decimal);
            let kind = column.kind.map(Type::from).or(implied).or(in_table).or_else(|| kind_in(found));
            let kind = kind.filter(|kind| *kind != Type::Null).unwrap_or(Type::String);
            if column.format.is_some() && !matches!(kind, Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz)
            {
                return Err(format!(
                    "column {:?} has a `format`, so its `type` must be a date or a timestamp",
                    column.name
                ));
            }
            if by_name.insert(column.name.clone(), index).is_some() {
                return Err(format!("two columns are named {}", settings.quote(&column.name)));
            }
            by_key.entry(key(&column.name)).and_modify(|shared| *shared = None).or_insert(Some(index));
            schema.columns.push(Column::new(&column.name, kind));
            styles.push(Style::new(&spec.layout, column, kind, spec.thousands_separator.as_deref()));
        }
        let (schema, are_listed) = (Arc::new(schema), !listed.is_empty());
        Ok(Arc::new(Self { schema, styles, are_listed, trims: spec.trim, by_name, by_key }))
    }

    pub fn len(&self) -> usize {
        self.styles.len()
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied().or_else(|| *self.by_key.get(&key(name))?)
    }

    /// The column of each field of a file that names them once for all records.
    pub fn arrange<'a>(
        &self,
        settings: &Settings,
        names: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<Vec<Option<usize>>, String> {
        let mut places = Vec::new();
        for name in names.clone() {
            let place = self.find(name);
            if place.is_none() && !name.is_empty() && !self.are_listed {
                let name = settings.quote(name);
                return Err(format!("the first file has no column {name}: list those to read in `columns`"));
            } else if place.is_some() && places.contains(&place) {
                return Err(format!("two columns are named {}", settings.quote(name)));
            }
            places.push(place);
        }
        match self.schema.names().enumerate().find(|(index, _)| !places.contains(&Some(*index))) {
            Some((_, missing)) => {
                let names = settings.quote(&names.collect::<Vec<_>>().join(", "));
                Err(format!("there is no column {missing:?} among {names}"))
            }
            None => Ok(places),
        }
    }
}

/// What is left of a name without case, spaces, hyphens and underscores.
fn key(name: &str) -> String {
    name.chars()
        .filter(|letter| !letter.is_whitespace() && !"_-".contains(*letter))
        .flat_map(char::to_lowercase)
        .collect()
}

/// The column with this name, or else the only one with its key.
pub fn find<'a>(schema: &'a Schema, name: &str) -> Option<&'a Column> {
    schema.columns.iter().find(|column| column.name == name).or_else(|| {
        let wanted = key(name);
        let mut alike = schema.columns.iter().filter(|column| key(&column.name) == wanted);
        alike.next().filter(|_| alike.next().is_none())
    })
}

/// A row that is being filled. It takes all the fields that it can, and keeps the first error.
pub struct Row<'a> {
    pub columns: &'a Columns,
    values: &'a mut [Value],
    error: Option<String>,
}

impl<'a> Row<'a> {
    /// `values` are all NULL.
    #[inline]
    pub fn new(columns: &'a Columns, values: &'a mut [Value]) -> Self {
        Self { columns, values, error: None }
    }

    #[inline]
    pub fn parse(&mut self, column: usize, text: &str) {
        self.set(column, self.columns.styles[column].parse(if self.columns.trims { text.trim() } else { text }));
    }

    #[inline]
    pub fn set(&mut self, column: usize, value: Result<Value, String>) {
        match value {
            Ok(value) => self.values[column] = value,
            Err(why) => self.refuse(column, &why),
        }
    }

    #[cold]
    fn refuse(&mut self, column: usize, why: &str) {
        self.error.get_or_insert_with(|| format!("column {}: {why}", self.columns.schema.columns[column].name));
    }

    /// The column of a field in a format whose records name their fields. It is mostly the `likely` one.
    pub fn column_named(&self, name: &str, likely: usize) -> Result<Option<usize>, String> {
        let is_likely = self.columns.schema.columns.get(likely).is_some_and(|column| column.name == name);
        match if is_likely { Some(likely) } else { self.columns.find(name) } {
            Some(column) if !self.values[column].is_null() => Err(format!("there are two fields {name:?}")),
            None if !self.columns.are_listed => {
                Err(format!("the first records had no such field, so list the fields to read in `columns`: {name:?}"))
            }
            column => Ok(column),
        }
    }

    #[inline]
    pub fn finish(self) -> Result<(), String> {
        self.error.map_or(Ok(()), Err)
    }
}
