//! One expression: a filter, a rule, a condition or a parameter's value.

use super::compile::{Compiler, Scope};
use super::evaluate::{Node, Row};
use super::lower::lower;
use super::parse::parse;
use super::term::{Term, distinct};
use super::{ExprError, Variables};
use crate::record::{Schema, Type, Value};

#[derive(Debug, Clone)]
pub struct Expression(Term);

impl Expression {
    pub fn parse(text: &str) -> Result<Self, ExprError> {
        parse(text, |parser| lower(&parser.parse_expr()?)).map(Self)
    }

    pub fn variables(&self) -> Vec<String> {
        distinct(self.0.variables())
    }

    pub fn columns(&self) -> Vec<String> {
        distinct(self.0.columns())
    }

    /// Whether it may have another value each time, even with the same variables.
    pub fn is_volatile(&self) -> bool {
        self.0.is_volatile()
    }

    /// Checks the types as far as `types` knows those of the variables, and gives the result's if that follows.
    pub fn check(&self, types: impl Fn(&str) -> Option<Type>) -> Result<Option<Type>, ExprError> {
        let kind = Compiler::new(Scope::Validation(&types)).compile(&self.0)?.result();
        Ok((kind != Type::Null).then_some(kind))
    }

    pub fn compile(&self, input: &Schema, variables: &Variables) -> Result<Compiled, ExprError> {
        let typed = Compiler::new(Scope::Run { input, variables }).compile(&self.0)?;
        Ok(Compiled { kind: typed.result(), node: typed.node })
    }

    /// Compiles an expression that must be true, false or NULL.
    pub fn compile_condition(&self, input: &Schema, variables: &Variables) -> Result<Compiled, ExprError> {
        let mut typed = Compiler::new(Scope::Run { input, variables }).compile(&self.0)?;
        typed.require_boolean()?;
        Ok(Compiled { kind: Type::Boolean, node: typed.node })
    }

    /// The value where there is no row.
    pub fn evaluate(&self, variables: &Variables) -> Result<Value, ExprError> {
        self.compile(&Schema::default(), variables)?.evaluate(&[])
    }
}

/// An expression that is ready for rows of the schema that it was compiled against.
#[derive(Debug, Clone)]
pub struct Compiled {
    node: Node,
    kind: Type,
}

impl Compiled {
    /// [`Type::Null`] if only the values can tell.
    pub fn kind(&self) -> Type {
        self.kind
    }

    pub fn evaluate(&self, row: &[Value]) -> Result<Value, ExprError> {
        Ok(self.node.value(&Row::new(row))?)
    }

    /// Whether the condition holds. As in `WHERE`, NULL does not.
    pub fn is_true(&self, row: &[Value]) -> Result<bool, ExprError> {
        Ok(self.node.truth(&Row::new(row))? == Some(true))
    }
}
