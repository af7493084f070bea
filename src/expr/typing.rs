//! The types of operands, and the rules that bring operands of different types together.

use std::fmt;

use super::ExprError;
use super::evaluate::Node;
use super::functions::Operand;
use super::term::Operation;
use crate::record::{Type, Value};

/// A compiled part of an expression, with what is known of its type.
pub struct Typed {
    pub node: Node,
    pub kind: Operand,
    /// The column or variable that this is, for messages.
    pub name: Option<String>,
}

impl Typed {
    pub fn new(node: Node, kind: Type) -> Self {
        Self { node, kind: kind.into(), name: None }
    }

    pub fn constant(value: Value) -> Self {
        let kind = value.kind();
        Self::new(Node::Constant(value), kind)
    }

    /// The type of the values that this gives, [`Type::Null`] if only they can tell.
    pub fn result(&self) -> Type {
        match self.kind {
            Operand::Known(kind) => kind,
            Operand::Literal => self.node.as_constant().map_or(Type::Null, Value::kind),
            Operand::Unknown => Type::Null,
        }
    }

    /// A variable that is NULL, such as one from a previous run when there was none. It goes with any type.
    pub fn is_unset(&self) -> bool {
        self.kind == Operand::Unknown && self.node.as_constant().is_some()
    }

    /// Gives a literal its type. Anything else stays as it is.
    pub fn read_literal_as(&mut self, kind: Type) -> Result<(), ExprError> {
        if self.kind == Operand::Literal { self.convert(kind) } else { Ok(()) }
    }

    pub fn convert(&mut self, kind: Type) -> Result<(), ExprError> {
        if self.kind != kind.into() && kind != Type::Null {
            self.node = match std::mem::replace(&mut self.node, Node::Constant(Value::Null)) {
                Node::Constant(value) => Node::Constant(value.cast(kind)?),
                node => Node::Apply(Operation::Cast(kind.into()), vec![node]),
            };
            self.kind = kind.into();
        }
        Ok(())
    }

    pub fn require_boolean(&mut self) -> Result<(), ExprError> {
        self.read_literal_as(Type::Boolean)?;
        match self.kind {
            Operand::Known(Type::Boolean) | Operand::Unknown => Ok(()),
            _ => Err(ExprError::new(format!("a condition must be true or false, not {self}"))),
        }
    }
}

impl fmt::Display for Typed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, self.result()) {
            (Some(name), Type::Null) => f.write_str(name),
            (Some(name), kind) => write!(f, "{name} ({kind})"),
            (None, Type::Null) => f.write_str("unknown"),
            (None, kind) => kind.fmt(f),
        }
    }
}

/// The type that all the known types widen to; [`Type::Null`] if there is none, or an operand may be of a wider one.
fn common_type(operands: &[&mut Typed], verb: &str) -> Result<Type, ExprError> {
    let mut widest: Option<&Typed> = None;
    for operand in operands.iter().filter(|operand| matches!(operand.kind, Operand::Known(_))) {
        match widest {
            Some(wide) if Operand::widens(operand.result(), wide.result()) => {}
            Some(narrow) if !Operand::widens(narrow.result(), operand.result()) => {
                return Err(ExprError::new(format!("cannot {verb} {narrow} with {operand}; cast one of them")));
            }
            _ => widest = Some(operand),
        }
    }
    let is_open = operands.iter().any(|operand| operand.kind == Operand::Unknown && !operand.is_unset());
    Ok(widest.filter(|_| !is_open).map_or(Type::Null, Typed::result))
}

/// Brings the possible results of a `CASE` or the like to one type, and gives it.
pub fn unify(mut results: Vec<&mut Typed>) -> Result<Type, ExprError> {
    let mut kind = common_type(&results, "mix")?;
    if results.iter().all(|result| result.kind == Operand::Literal) {
        kind = Type::String;
    }
    results.iter_mut().try_for_each(|result| result.convert(kind))?;
    Ok(kind)
}

/// Checks that the operands can be compared with each other, and gives the type in which that happens.
pub fn make_comparable(mut operands: Vec<&mut Typed>) -> Result<Type, ExprError> {
    if let Some(operand) = operands.iter().find(|operand| matches!(operand.result(), Type::Json | Type::Opaque)) {
        return Err(ExprError::new(format!("cannot compare {operand}; cast it to text")));
    }
    let kind = common_type(&operands, "compare")?;
    operands.iter_mut().try_for_each(|operand| operand.read_literal_as(kind))?;
    Ok(kind)
}
