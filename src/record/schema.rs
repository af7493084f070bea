//! The names and types of a row's fields.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    /// The type of an untyped NULL, and of a column whose type only its values tell.
    Null,
    Boolean,
    Long,
    Double,
    Decimal,
    String,
    Binary,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    Interval,
    Json,
    Uuid,
    Opaque,
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: Type,
}

impl Column {
    pub fn new(name: impl Into<String>, kind: Type) -> Self {
        Self { name: name.into(), kind }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schema {
    pub columns: Vec<Column>,
}

impl Schema {
    pub fn new(columns: Vec<Column>) -> Self {
        Self { columns }
    }

    /// The index of the column with exactly this name, or else of the only one that differs from it in case alone.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.names().position(|candidate| candidate == name).or_else(|| {
            let name = name.to_lowercase();
            let mut matches = self.names().enumerate().filter(|(_, candidate)| candidate.to_lowercase() == name);
            let (index, _) = matches.next()?;
            matches.next().is_none().then_some(index)
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }
}

impl<N: Into<String>> FromIterator<(N, Type)> for Schema {
    fn from_iter<I: IntoIterator<Item = (N, Type)>>(columns: I) -> Self {
        Self::new(columns.into_iter().map(|(name, kind)| Column::new(name, kind)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_matches_exactly_or_else_in_one_other_case() {
        let schema = Schema::from_iter([("ID", Type::Long), ("id", Type::Long), ("Total", Type::Decimal)]);
        assert_eq!(["id", "ID", "total", "Id"].map(|name| schema.find(name)), [Some(1), Some(0), Some(2), None]);
    }
}
