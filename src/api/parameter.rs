//! Job parameters, and the plain YAML values that users give them.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{VARIABLE_PATTERN, enabled};
use crate::record::{Type, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Parameter {
    /// The variable's name: `:name` in SQL and expressions, `${name}` in text.
    #[schemars(length(max = 100), pattern(VARIABLE_PATTERN))]
    pub name: String,
    /// The value's type; `string` if not given.
    #[serde(rename = "type")]
    pub kind: Option<ParameterType>,
    /// The value. It wins over `expr`.
    pub value: Option<Scalar>,
    /// An expression that gives the value. It may use earlier parameters, `schedule.time` and `schedule.date`.
    pub expr: Option<String>,
    /// Whether the value is part of the instance's identity.
    #[serde(default = "enabled")]
    pub identifying: bool,
    /// An expression that must be true, or the run is refused.
    pub rule: Option<String>,
}

impl Parameter {
    pub fn value_type(&self) -> Type {
        self.kind.map_or(Type::String, Type::from)
    }
}

impl From<ParameterType> for Type {
    fn from(kind: ParameterType) -> Self {
        match kind {
            ParameterType::String => Self::String,
            ParameterType::Long => Self::Long,
            ParameterType::Decimal => Self::Decimal,
            ParameterType::Double => Self::Double,
            ParameterType::Boolean => Self::Boolean,
            ParameterType::Date => Self::Date,
            ParameterType::Timestamp => Self::Timestamp,
            ParameterType::Timestamptz => Self::TimestampTz,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ParameterType {
    String,
    Long,
    Decimal,
    Double,
    Boolean,
    Date,
    Timestamp,
    Timestamptz,
}

/// Picks instances of another job by one of their parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ParameterMatch {
    /// The other job's parameter.
    pub name: String,
    /// The value to look for.
    pub value: Option<Scalar>,
    /// An expression that gives the value to look for.
    pub expr: Option<String>,
    /// An expression that gives a later date or number. Every value up to and including it is looked for.
    pub through: Option<String>,
}

/// Text, a number or a boolean, as YAML gave it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Scalar(pub Json);

impl Scalar {
    /// The value as the type that it was written in.
    pub fn natural(&self) -> Result<Value, String> {
        self.to_value(match &self.0 {
            Json::Bool(_) => Type::Boolean,
            Json::Number(number) if number.is_i64() => Type::Long,
            Json::Number(_) => Type::Decimal,
            _ => Type::String,
        })
    }

    pub fn to_value(&self, kind: Type) -> Result<Value, String> {
        let text = match &self.0 {
            Json::String(text) => text.clone(),
            // YAML has already dropped what made 1.10 differ from 1.1, and `no` from `false`.
            other if kind == Type::String && !other.is_i64() => {
                return Err(format!("YAML does not read {other} as text; put the value in quotes"));
            }
            Json::Number(number) if number.is_f64() && kind != Type::Double && !survives_a_float(number) => {
                return Err(format!("YAML may have rounded {number}; put the number in quotes"));
            }
            other @ (Json::Number(_) | Json::Bool(_)) => other.to_string(),
            other => return Err(format!("{other} is not text, a number or a boolean")),
        };
        Value::parse(&text, kind).map_err(|error| error.to_string())
    }
}

fn survives_a_float(number: &serde_json::Number) -> bool {
    let scientific = format!("{:e}", number.as_f64().unwrap_or_default());
    scientific.chars().take_while(|letter| *letter != 'e').filter(char::is_ascii_digit).count() <= f64::DIGITS as usize
}

impl JsonSchema for Scalar {
    fn schema_name() -> Cow<'static, str> {
        "Scalar".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-preserve-unknown-fields": true})
    }
}
