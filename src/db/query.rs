//! A statement's text, with holes where its values go. Values never become text: each driver binds them.

use super::DbError;
use crate::record::Value;

#[derive(Clone, Debug)]
pub(super) enum Argument {
    /// Takes the type that its place calls for.
    Inferred(Value),
    /// A user's variable, which keeps its own type.
    Declared(Value),
    /// A PostgreSQL array.
    Array(Vec<Value>),
}

impl Argument {
    pub(super) fn scalar(&self) -> Result<&Value, DbError> {
        match self {
            Argument::Inferred(value) | Argument::Declared(value) => Ok(value),
            Argument::Array(_) => Err(DbError::setup("an array was bound where one value belongs")),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Query {
    text: String,
    /// A place in the text, and the argument that goes there.
    holes: Vec<(usize, usize)>,
    /// Variables by name. PostgreSQL must see that two uses are one value, to match a GROUP BY for instance.
    variables: Vec<(String, usize)>,
    pub(super) arguments: Vec<Argument>,
}

impl Query {
    pub fn new(text: impl Into<String>) -> Query {
        Query { text: text.into(), ..Query::default() }
    }

    /// Fills the `?`s of `sql` with the values in order. Any `?` after the last value stays as it is.
    pub fn with_arguments(sql: &str, values: &[Value]) -> Query {
        let mut query = Query::default();
        for (index, piece) in sql.splitn(values.len() + 1, '?').enumerate() {
            if index > 0 {
                query.bind(values[index - 1].clone());
            }
            query.push(piece);
        }
        query
    }

    pub fn push(&mut self, text: impl AsRef<str>) -> &mut Query {
        self.text.push_str(text.as_ref());
        self
    }

    /// Adds a value that takes the type of its place, such as that of the column that it is compared with.
    pub fn bind(&mut self, value: Value) -> &mut Query {
        self.add(Argument::Inferred(value))
    }

    /// Adds `(?,?),(?,?)`, with each value as by [`Query::bind`].
    pub fn bind_rows(&mut self, rows: &[&[Value]]) -> &mut Query {
        let count = rows.iter().map(|row| row.len()).sum();
        self.holes.reserve(count);
        self.arguments.reserve(count);
        for (place, row) in rows.iter().enumerate() {
            self.text.push_str(if place == 0 { "(" } else { "),(" });
            for value in *row {
                self.bind(value.clone()).text.push(',');
            }
            self.text.pop();
        }
        self.push(")")
    }

    /// Adds a value that keeps its own type.
    pub fn bind_declared(&mut self, value: Value) -> &mut Query {
        if value.is_null() { self.push("NULL") } else { self.add(Argument::Declared(value)) }
    }

    /// As [`Query::bind_declared`], and every use of one name is one argument.
    pub fn bind_variable(&mut self, name: &str, value: &Value) -> &mut Query {
        if let Some((_, argument)) = self.variables.iter().find(|(known, _)| known == name) {
            self.holes.push((self.text.len(), *argument));
            return self;
        }
        if !value.is_null() {
            self.variables.push((name.to_owned(), self.arguments.len()));
        }
        self.bind_declared(value.clone())
    }

    /// Adds an array, on PostgreSQL. The text must cast it, and the values take the type of its elements.
    pub fn bind_array(&mut self, values: Vec<Value>) -> &mut Query {
        self.add(Argument::Array(values))
    }

    pub fn append(&mut self, other: &Query) -> &mut Query {
        let (offset, first) = (self.text.len(), self.arguments.len());
        self.holes.extend(other.holes.iter().map(|(at, argument)| (offset + at, first + argument)));
        self.arguments.extend_from_slice(&other.arguments);
        self.push(&other.text)
    }

    fn add(&mut self, argument: Argument) -> &mut Query {
        self.holes.push((self.text.len(), self.arguments.len()));
        self.arguments.push(argument);
        self
    }

    /// The text, with whatever `placeholder` writes for the argument of each hole.
    pub(super) fn render(&self, mut placeholder: impl FnMut(&mut String, usize)) -> String {
        let mut sql = String::with_capacity(self.text.len() + 2 * self.holes.len());
        let mut done = 0;
        for &(at, argument) in &self.holes {
            sql.push_str(&self.text[done..at]);
            placeholder(&mut sql, argument);
            done = at;
        }
        sql + &self.text[done..]
    }

    /// The value of each hole, for the databases whose placeholders have no numbers.
    pub(super) fn values_in_order(&self) -> impl Iterator<Item = Result<&Value, DbError>> {
        self.holes.iter().map(|(_, argument)| self.arguments[*argument].scalar())
    }
}
