//! Expressions and variables.

mod sql;

use std::collections::BTreeMap;

pub use sql::{Sql, Syntax, Token, TokenKind};

use crate::record::Value;

pub type Variables = BTreeMap<String, Value>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ExprError(String);

impl ExprError {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}
