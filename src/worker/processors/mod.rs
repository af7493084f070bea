//! The built-in processors. Each is checked against its input's schema when it is opened.

mod exec;
mod expressions;
mod lookup;

use std::sync::Arc;

pub use self::expressions::{Condition, Rule};
use self::{
    expressions::{Filter, Select},
    lookup::Lookup,
};
use super::Attempt;
use crate::{
    api,
    connectors::{Processor, Result, http::Caller},
    record::Schema,
};

pub async fn open(attempt: &Attempt, spec: &api::Processor, input: &Arc<Schema>) -> Result<Box<dyn Processor>> {
    let (schema, variables) = (input.clone(), attempt.variables());
    Ok(match spec {
        api::Processor::Select(list) => Box::new(Select::compile(list, input, variables)?),
        api::Processor::Filter(condition) => {
            Box::new(Filter { condition: Condition::compile(condition, input, variables)?, schema })
        }
        api::Processor::Validate(spec) => {
            Box::new(Rule::compile(&spec.rule, spec.message.as_deref(), input, variables)?)
        }
        api::Processor::Http(call) => Box::new(Caller::open(&attempt.context, call, api::HttpRole::Processor, input)?),
        api::Processor::Exec(spec) => Box::new(exec::Exec::open(spec, variables)?),
        api::Processor::Custom(spec) => {
            crate::connectors::custom::open_processor(&attempt.context, spec, schema).await?
        }
        api::Processor::Lookup(spec) => Box::new(Lookup::open(&attempt.context, spec, schema).await?),
    })
}
