//! A user's statement that names a record's columns, for the `lookup` processor and the `sql` writer.
//!
//! It is pieces of text with an input after each but the last. An input is a column or a variable of the step.

use super::append_places;
use super::statement::{self, Statement, unknown_variable};
use crate::connectors::{Error, Result};
use crate::db::{Connection, Dialect, PgType, Query};
use crate::expr::Variables;
use crate::record::{Schema, Type, Value};

enum Origin {
    Column(usize),
    Variable(Value),
}

pub struct Input {
    name: String,
    origin: Origin,
    kind: Type,
}

impl Input {
    pub fn value<'a>(&'a self, row: &'a [Value]) -> &'a Value {
        match &self.origin {
            Origin::Column(index) => &row[*index],
            Origin::Variable(value) => value,
        }
    }

    /// The PostgreSQL type of an array of its values.
    pub fn array_type(&self) -> String {
        format!("{}[]", PgType::name_for(self.kind))
    }

    pub fn bind_array(&self, query: &mut Query, rows: &[&[Value]]) {
        query.push("CAST(").bind_array(rows.iter().map(|row| self.value(row).clone()).collect());
        query.push(format!(" AS {})", self.array_type()));
    }

    /// Stands for its values while the statement is described.
    fn example(&self) -> Value {
        let text = match self.kind {
            Type::Date | Type::Timestamp | Type::TimestampTz => "2000-01-01",
            Type::Time | Type::Interval => "00:00",
            Type::Uuid => return Value::Uuid([0; 16]),
            _ => "0",
        };
        Value::parse(text, self.kind).unwrap_or(Value::Null)
    }
}

pub struct PerRecord {
    pieces: Vec<(String, Option<usize>)>,
    pub inputs: Vec<Input>,
}

impl PerRecord {
    pub fn new(text: &str, dialect: Dialect, record: &Schema, variables: &Variables) -> Result<PerRecord> {
        let sql = statement::parse(text)?;
        PerRecord::of(&Statement::new(&sql, dialect)?, record, variables)
    }

    pub fn of(statement: &Statement, record: &Schema, variables: &Variables) -> Result<PerRecord> {
        if statement.commits_by_itself() {
            return Err(Error::fatal("the statement would commit in the middle of a chunk"));
        }
        let (mut pieces, mut inputs, mut piece) = (Vec::new(), Vec::<Input>::new(), String::new());
        for token in &statement.tokens {
            let Some(name) = token.variable() else {
                piece.push_str(token.text);
                continue;
            };
            let (origin, kind) = match (record.find(name), variables.get(name)) {
                (Some(_), Some(_)) => {
                    return Err(Error::fatal(format!(":{name} is both a column and a variable: rename one of them")));
                }
                (Some(index), None) => (Origin::Column(index), record.columns[index].kind),
                (None, Some(Value::Null)) => {
                    piece.push_str("NULL");
                    continue;
                }
                (None, Some(value)) => (Origin::Variable(value.clone()), value.kind()),
                (None, None) => {
                    let columns = super::comma_separated(record.names());
                    return Err(Error::fatal(format!(
                        "{}; the record's columns are {columns}",
                        unknown_variable(name)
                    )));
                }
            };
            let input = inputs.iter().position(|input| input.name == name).unwrap_or_else(|| {
                inputs.push(Input { name: name.to_owned(), origin, kind });
                inputs.len() - 1
            });
            pieces.push((std::mem::take(&mut piece), Some(input)));
        }
        pieces.push((piece, None));
        statement
            .refuse_date_arithmetic(|name| inputs.iter().find(|input| input.name == name).map(|input| input.kind))?;
        Ok(PerRecord { pieces, inputs })
    }

    /// The record's columns that it names.
    pub fn columns(&self) -> Vec<usize> {
        let column = |input: &Input| if let Origin::Column(index) = input.origin { Some(index) } else { None };
        self.inputs.iter().filter_map(column).collect()
    }

    /// The input of each of its holes, in order.
    pub fn holes(&self) -> impl Iterator<Item = usize> {
        self.pieces.iter().filter_map(|(_, input)| *input)
    }

    /// Its text, with other SQL in place of each input.
    pub fn text(&self, reference: impl Fn(usize) -> String) -> String {
        self.pieces.iter().map(|(text, input)| text.clone() + &input.map(&reference).unwrap_or_default()).collect()
    }

    pub fn append(&self, query: &mut Query, bind: impl Fn(&mut Query, &Input)) {
        for (text, input) in &self.pieces {
            query.push(text);
            if let Some(input) = input {
                bind(query, &self.inputs[*input]);
            }
        }
    }

    /// Appends the statement for one record.
    pub fn append_for(&self, query: &mut Query, row: &[Value]) {
        self.append(query, |query, input| {
            // A declared NULL is written into the text, which would make a new statement of each batch.
            match input.value(row) {
                Value::Null => query.bind(Value::Null),
                value => query.bind_declared(value.clone()),
            };
        });
    }

    /// The statement with values of the right types, to be described and never run.
    pub fn example(&self) -> Query {
        let mut query = Query::default();
        self.append(&mut query, |query, input| {
            query.bind_variable(&input.name, &input.example());
        });
        query
    }

    /// The type that PostgreSQL would give to each input as an argument.
    pub async fn input_types(&self, connection: &mut Connection) -> Result<Vec<String>> {
        Ok(connection.argument_types(&self.example()).await?)
    }

    /// Its text on PostgreSQL, taking input N from the column `tranche_record.tranche_N`. Each is cast to its type, so
    /// that a string still compares with a uuid or an enum.
    pub fn text_over_arrays(&self, types: &[String]) -> String {
        self.text(|input| format!("CAST(tranche_record.tranche_{input} AS {})", types[input]))
    }

    /// Appends the table `tranche_record`, with a row for each record: its inputs, and its `tranche_place`.
    pub fn append_records(&self, query: &mut Query, records: &[&[Value]]) {
        query.push("(SELECT ");
        for (number, input) in self.inputs.iter().enumerate() {
            input.bind_array(query.push("unnest("), records);
            query.push(format!(") AS tranche_{number}, "));
        }
        append_places(query, records.len()).push(") tranche_record");
    }
}
