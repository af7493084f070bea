//! `select`, `filter` and `validate`: the processors that compute from the record alone.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{
    api::ErrorClass,
    connectors::{Error, Processed, Processor, Result, RowError},
    expr::{Compiled, ExprError, Expression, Projection, SelectList, Template, Variables},
    record::{Chunk, Schema, Value},
};

/// Why a record is bad.
type Fault = (ErrorClass, String);

fn fault(error: ExprError) -> Fault {
    (ErrorClass::Expression, error.to_string())
}

pub struct Condition(Compiled);

impl Condition {
    pub fn compile(text: &str, schema: &Schema, variables: &Variables) -> Result<Self> {
        Expression::parse(text).and_then(|it| it.compile_condition(schema, variables)).map(Self).map_err(Error::fatal)
    }

    pub fn holds(&self, row: &[Value]) -> Result<bool, Fault> {
        self.0.is_true(row).map_err(fault)
    }
}

/// A condition that must hold, and what to say when it does not.
pub struct Rule {
    text: String,
    condition: Condition,
    message: Option<Template>,
    schema: Arc<Schema>,
    variables: Variables,
}

impl Rule {
    pub fn compile(text: &str, message: Option<&str>, schema: &Arc<Schema>, variables: &Variables) -> Result<Self> {
        let message = message.map(Template::parse).transpose().map_err(Error::fatal)?;
        let is_unknown = |name: &String| schema.find(name).is_none() && !variables.contains_key(name);
        if let Some(name) = message.iter().flat_map(Template::variables).find(is_unknown) {
            let known = schema.names().chain(variables.keys().map(String::as_str));
            return Err(Error::fatal(ExprError::unknown("column or variable", &name, known)).within("message"));
        }
        let condition = Condition::compile(text, schema, variables)?;
        Ok(Self {
            text: text.trim().to_owned(),
            condition,
            message,
            schema: schema.clone(),
            variables: variables.clone(),
        })
    }

    pub fn check(&self, row: &[Value]) -> Result<(), Fault> {
        if self.condition.holds(row)? {
            return Ok(());
        }
        let value = |name: &str| self.schema.find(name).map(|column| &row[column]).or_else(|| self.variables.get(name));
        let message = self.message.as_ref().map(|message| message.describe(value));
        Err((ErrorClass::Validation, message.unwrap_or_else(|| format!("the rule is not true: {}", self.text))))
    }
}

pub struct Select(Projection);

impl Select {
    pub fn compile(list: &str, input: &Schema, variables: &Variables) -> Result<Self> {
        SelectList::parse(list).and_then(|list| list.compile(input, variables)).map(Self).map_err(Error::fatal)
    }
}

#[async_trait]
impl Processor for Select {
    fn schema(&self) -> Arc<Schema> {
        self.0.schema().clone()
    }

    async fn process(&self, input: &Chunk) -> Result<Processed> {
        Ok(each_row(input, self.schema(), |origin, row, output| {
            output.push_with(origin, |values| self.0.apply(row, values)).map_err(fault)
        }))
    }
}

pub struct Filter {
    pub condition: Condition,
    pub schema: Arc<Schema>,
}

#[async_trait]
impl Processor for Filter {
    fn schema(&self) -> Arc<Schema> {
        self.schema.clone()
    }

    async fn process(&self, input: &Chunk) -> Result<Processed> {
        Ok(each_row(input, self.schema(), |origin, row, output| {
            if self.condition.holds(row)? {
                output.push(origin, row.iter().cloned());
            }
            Ok(())
        }))
    }
}

#[async_trait]
impl Processor for Rule {
    fn schema(&self) -> Arc<Schema> {
        self.schema.clone()
    }

    async fn process(&self, input: &Chunk) -> Result<Processed> {
        Ok(each_row(input, self.schema(), |origin, row, output| {
            self.check(row).map(|()| output.push(origin, row.iter().cloned()))
        }))
    }
}

fn each_row(
    input: &Chunk,
    schema: Arc<Schema>,
    apply: impl Fn(u32, &[Value], &mut Chunk) -> Result<(), Fault>,
) -> Processed {
    let (mut rows, mut errors) = (Chunk::with_capacity(schema, input.len()), Vec::new());
    for (row, &origin) in input.rows().zip(input.origins()) {
        if let Err((class, message)) = apply(origin, row, &mut rows) {
            errors.push(RowError { origin, class, message });
        }
    }
    Processed { rows, errors }
}
