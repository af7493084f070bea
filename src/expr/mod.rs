//! Expressions, select lists and templates, and the variables that they name.
//!
//! Text is parsed into a `Term` tree, which knows no types. Compiling it against a schema and variables checks the
//! types, picks each function's overload and folds the constants; the result is a `Node` tree that is evaluated for
//! each row. An expression gives PostgreSQL's answer or an error.

mod compile;
mod error;
mod evaluate;
mod expression;
mod functions;
mod lower;
mod parse;
mod place;
mod select;
mod sql;
mod summary;
mod target;
mod template;
mod term;
#[cfg(test)]
mod tests;
mod typing;
mod variable;

pub use error::ExprError;
pub use expression::{Compiled, Expression};
pub use place::Place;
pub use select::{Projection, SelectList};
pub use sql::{Sql, Syntax, Token, TokenKind};
pub use summary::Summary;
pub use template::Template;
pub use variable::Variables;
