//! From [`Term`] to [`Node`]: names are resolved, types checked and constants folded.

use super::evaluate::{Node, Row};
use super::functions::{Function, Operand, Resolution};
use super::term::{Operation, Term};
use super::typing::{Typed, make_comparable, unify};
use super::{ExprError, Variables};
use crate::record::{Schema, Type, Value};

/// What the names in an expression stand for.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// Before a run, when only the types of some variables are known. What is compiled here is never evaluated.
    Validation(&'a dyn Fn(&str) -> Option<Type>),
    Run {
        input: &'a Schema,
        variables: &'a Variables,
    },
}

pub struct Compiler<'a> {
    scope: Scope<'a>,
    /// The columns that a select list gives. Those that are still to come have no name.
    pub aliases: Schema,
    now: Value,
    /// Constants are folded on this row, so together they are held to one row's limit of size.
    no_row: Row<'a>,
}

impl<'a> Compiler<'a> {
    pub fn new(scope: Scope<'a>) -> Self {
        Self { scope, aliases: Schema::default(), now: jiff::Timestamp::now().into(), no_row: Row::new(&[]) }
    }

    pub fn compile(&self, term: &Term) -> Result<Typed, ExprError> {
        self.part(term, false)
    }

    /// A part is `guarded` if a condition may keep it from being evaluated.
    fn part(&self, term: &Term, guarded: bool) -> Result<Typed, ExprError> {
        match term {
            Term::Constant(value) => Ok(Typed::constant(value.clone())),
            Term::Literal(value) => Ok(Typed { kind: Operand::Literal, ..Typed::constant(value.clone()) }),
            Term::Column(name) => self.column(name).map(|column| Typed { name: Some(name.clone()), ..column }),
            Term::Variable(name) => self.variable(name).map(|it| Typed { name: Some(format!(":{name}")), ..it }),
            Term::Now => Ok(Typed::constant(self.now.clone())),
            Term::Apply(operation, written) => {
                let mut operands = Vec::with_capacity(written.len());
                for operand in written {
                    operands.push(self.part(operand, guarded || (is_lazy(*operation) && !operands.is_empty()))?);
                }
                self.apply(*operation, operands, guarded)
            }
        }
    }

    fn column(&self, name: &str) -> Result<Typed, ExprError> {
        let Scope::Run { input, variables } = self.scope else { return Ok(Typed::new(Node::Input(0), Type::Null)) };
        if let Some(index) = input.find(name) {
            Ok(Typed::new(Node::Input(index), input.columns[index].kind))
        } else if let Some(index) = self.aliases.find(name).filter(|_| !name.is_empty()) {
            Ok(Typed::new(Node::Alias(index), self.aliases.columns[index].kind))
        } else if variables.contains_key(name) {
            Err(ExprError::new(format!("unknown column {name:?}; the variable is written :{name}")))
        } else {
            let known = input.names().chain(self.aliases.names().filter(|name| input.find(name).is_none()));
            Err(ExprError::unknown("column", name, known.filter(|name| !name.is_empty())))
        }
    }

    fn variable(&self, name: &str) -> Result<Typed, ExprError> {
        match self.scope {
            Scope::Validation(type_of) => Ok(Typed::new(Node::Input(0), type_of(name).unwrap_or(Type::Null))),
            Scope::Run { variables, .. } => match variables.get(name) {
                Some(value) => Ok(Typed::constant(value.clone())),
                None if name.starts_with("previous.context.") => Ok(Typed::constant(Value::Null)),
                None => Err(ExprError::unknown("variable", name, variables.keys().map(String::as_str))),
            },
        }
    }

    fn apply(&self, operation: Operation, operands: Vec<Typed>, guarded: bool) -> Result<Typed, ExprError> {
        // A function without arguments is there to give a new value each time.
        let is_constant = !operands.is_empty() && operands.iter().all(|it| it.node.as_constant().is_some());
        let mut typed = check(operation, operands)?;
        if is_constant {
            match typed.node.value(&self.no_row) {
                // Only the fallback in `coalesce(:unset, '2026-01-01')` is left, and it is still a literal.
                Ok(value @ Value::String(_)) if typed.kind == Operand::Unknown => {
                    (typed.node, typed.kind) = (Node::Constant(value), Operand::Literal);
                }
                Ok(value) if typed.kind == Operand::Unknown => typed = Typed::constant(value),
                Ok(value) => typed.node = Node::Constant(value),
                Err(_) if guarded => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(typed)
    }
}

fn is_lazy(operation: Operation) -> bool {
    use Operation::*;
    matches!(operation, And | Or | Case | CaseOf | Coalesce)
}

fn call(function: &'static Function, mut arguments: Vec<Typed>) -> Result<Typed, ExprError> {
    let kinds: Vec<_> = arguments.iter().map(|argument| argument.kind).collect();
    let resolution = function.resolve(&kinds, || arguments.iter().map(Typed::to_string).collect())?;
    let overload = match resolution {
        Resolution::Overload(overload) => overload,
        Resolution::ForEachRow(kind) => {
            return Ok(Typed::new(Node::Apply(Operation::Call(function), nodes(arguments)), kind));
        }
    };
    for (index, argument) in arguments.iter_mut().enumerate() {
        let parameter = overload.parameter(index);
        argument.read_literal_as(parameter.kind)?;
        if let Some(value) = argument.node.as_constant().filter(|value| !value.is_null()) {
            (parameter.check)(value)?;
        }
    }
    let constants: Vec<_> = arguments.iter().map(|argument| argument.node.as_constant()).collect();
    let pattern = overload.prepare(&constants)?.map(Box::new);
    Ok(Typed::new(Node::Call { overload, pattern, arguments: nodes(arguments) }, overload.result))
}

/// Checks the operands, converts them where the operation needs it, and finds the type of the result.
fn check(operation: Operation, mut operands: Vec<Typed>) -> Result<Typed, ExprError> {
    let kind = match operation {
        Operation::Call(function) => return call(function, operands),
        Operation::Cast(target) | Operation::TryCast(target) => match &operands[0] {
            operand if operand.result().casts_to(target.kind) => Ok(target.kind),
            operand => Err(ExprError::new(format!("cannot cast {operand} to {}", target.kind))),
        },
        Operation::IsNull => Ok(Type::Boolean),
        Operation::And | Operation::Or => {
            operands.iter_mut().try_for_each(Typed::require_boolean).and(Ok(Type::Boolean))
        }
        Operation::Compare(_) | Operation::IsDistinct | Operation::Between | Operation::In => {
            make_comparable(operands.iter_mut().collect()).and(Ok(Type::Boolean))
        }
        Operation::Case => {
            let (conditions, results) = split_branches(&mut operands);
            conditions.into_iter().try_for_each(Typed::require_boolean)?;
            unify(results)
        }
        Operation::CaseOf => {
            let (subject, branches) = operands.split_at_mut(1);
            let (candidates, results) = split_branches(branches);
            subject[0].read_literal_as(Type::String)?;
            make_comparable(subject.iter_mut().chain(candidates).collect())?;
            unify(results)
        }
        Operation::Coalesce => unify(operands.iter_mut().collect()),
        Operation::Extreme(_) => {
            make_comparable(operands.iter_mut().collect())?;
            unify(operands.iter_mut().collect())
        }
        Operation::NullIf => {
            match make_comparable(operands.iter_mut().collect())? {
                kind @ (Type::Decimal | Type::Double) => operands[0].convert(kind).and(Ok(kind)),
                // The first takes its type from the second, which is not known yet.
                Type::Null if operands[1].kind == Operand::Unknown && !operands[1].is_unset() => Ok(Type::Null),
                _ => unify(vec![&mut operands[0]]),
            }
        }
    }?;
    Ok(Typed::new(Node::apply(operation, nodes(operands)), kind))
}

fn nodes(operands: Vec<Typed>) -> Vec<Node> {
    operands.into_iter().map(|operand| operand.node).collect()
}

/// The operands after `WHEN`, and those after `THEN` and `ELSE`.
fn split_branches(operands: &mut [Typed]) -> (Vec<&mut Typed>, Vec<&mut Typed>) {
    let (branches, otherwise) = operands.as_chunks_mut();
    let (tests, mut results): (Vec<_>, Vec<_>) = branches.iter_mut().map(|[test, result]| (test, result)).unzip();
    results.extend(otherwise);
    (tests, results)
}
