//! Why a value could not be read, converted or computed.

use super::Type;

/// The message is boxed so that a `Result<Value, ValueError>` is no larger than a value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ValueError(Box<str>);

impl ValueError {
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into().into())
    }

    #[cold]
    pub fn invalid(text: &str, kind: Type) -> Self {
        Self::new(format!("{} is not a valid {kind}", Self::excerpt(text)))
    }

    #[cold]
    pub fn out_of_range(kind: Type) -> Self {
        match kind {
            Type::Decimal => Self::new("decimal out of range: it needs more than 38 digits"),
            _ => Self::new(format!("{kind} out of range")),
        }
    }

    #[cold]
    pub fn division_by_zero() -> Self {
        Self::new("division by zero")
    }

    /// Quotes the start of a text for a message: a field can be megabytes long.
    pub fn excerpt(text: &str) -> String {
        match text.char_indices().nth(60) {
            Some((end, _)) => format!("{:?}...", &text[..end]),
            None => format!("{text:?}"),
        }
    }
}
