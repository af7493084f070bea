//! Why an expression was refused, or failed on a row.

use crate::record::ValueError;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ExprError(String);

impl ExprError {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// Says that there is no such thing, and suggests the nearest of the known names, or lists them if they are few.
    pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<_> = known.into_iter().collect();
        let lowercase = name.to_lowercase();
        let distances = known.iter().map(|known| (strsim::osa_distance(&lowercase, &known.to_lowercase()), known));
        let hint = match distances.min() {
            Some((distance, nearest)) if distance <= name.len().div_ceil(3) => format!("; did you mean {nearest:?}?"),
            Some(_) if known.len() <= 20 => format!("; the choices are {}", known.join(", ")),
            _ => String::new(),
        };
        Self(format!("unknown {what} {name:?}{hint}"))
    }

    pub(super) fn in_column(self, name: &str) -> Self {
        Self(format!("column {name:?}: {self}"))
    }
}

impl From<ValueError> for ExprError {
    fn from(error: ValueError) -> Self {
        Self(error.to_string())
    }
}
