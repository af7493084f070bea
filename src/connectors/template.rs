//! Text that is made from each record: a URL, a header, a key or a body.

use serde_json::Value as Json;

use super::{Error, Result};
use crate::{
    api::{ErrorClass, body_template},
    expr::{ExprError, Place, Template, Variables},
    record::{Schema, Value},
};

/// A template whose names have been found among a record's columns and the step's variables.
pub struct RecordTemplate {
    template: Template,
    place: Place,
    columns: Vec<(String, usize)>,
    variables: Variables,
}

impl RecordTemplate {
    pub fn new(text: &str, place: Place, record: &Schema, variables: &Variables) -> Result<Self> {
        let template = Template::parse(text).map_err(Error::fatal)?;
        let (mut columns, mut used) = (Vec::new(), Variables::new());
        for name in template.variables() {
            match (record.find(&name), variables.get(&name)) {
                (Some(index), None) => columns.push((name, index)),
                (None, Some(value)) => used.extend([(name, value.clone())]),
                (Some(_), Some(_)) => {
                    return Err(Error::fatal(format!("${{{name}}} is both a column and a variable: rename one")));
                }
                (None, None) => {
                    let known = record.names().chain(variables.keys().map(String::as_str));
                    return Err(Error::fatal(ExprError::unknown("column or variable", &name, known)));
                }
            }
        }
        Ok(Self { template, place, columns, variables: used })
    }

    pub fn fill(&self, row: &[Value]) -> Result<String> {
        let column = |name: &str| self.columns.iter().find(|(known, _)| known == name).map(|(_, index)| &row[*index]);
        let filled = self.template.fill(self.place, |name| column(name).or_else(|| self.variables.get(name)));
        // With no column in it, every record would fail alike.
        filled.map_err(|error| Error { class: self.columns.first().map(|_| ErrorClass::Data), ..Error::fatal(error) })
    }
}

/// What is sent for a record.
pub enum Body {
    /// All of it, as a JSON object. These are its keys, each with its colon.
    Record(Vec<String>),
    Template(RecordTemplate),
}

impl Body {
    pub fn new(spec: Option<&Json>, place: Place, record: &Schema, variables: &Variables) -> Result<Self> {
        Ok(match spec {
            Some(body) => Self::Template(RecordTemplate::new(&body_template(body), place, record, variables)?),
            None => Self::Record(record.names().map(|name| format!("{}:", Json::from(name))).collect()),
        })
    }

    /// Appends nothing if it fails.
    pub fn write(&self, row: &[Value], out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Template(template) => out.extend(template.fill(row)?.bytes()),
            Self::Record(keys) => {
                out.push(b'{');
                for (index, (key, value)) in keys.iter().zip(row).enumerate() {
                    out.extend((index > 0).then_some(b','));
                    out.extend(key.bytes());
                    value.write_json(out);
                }
                out.push(b'}');
            }
        }
        Ok(())
    }
}
