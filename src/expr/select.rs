//! Select lists, which make a new row from each row.
//!
//! A name means the input column if there is one, as in PostgreSQL, and otherwise an earlier result of the list.
//! Beside `*`, a result with an input column's name takes that column's place.

use std::sync::Arc;

use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::compile::{Compiler, Scope};
use super::evaluate::{Node, Row};
use super::lower::lower;
use super::parse::parse;
use super::term::{Operation, Term, distinct};
use super::{ExprError, Variables};
use crate::record::{Column, Schema, Type, Value};

#[derive(Debug, Clone)]
pub struct SelectList {
    items: Vec<Item>,
    /// How many items stand before the `*`, if there is one.
    star: Option<usize>,
}

#[derive(Debug, Clone)]
struct Item {
    name: String,
    term: Term,
}

struct Layout {
    /// Where each item goes in the output.
    positions: Vec<usize>,
    /// The index of each input column that `*` copies, and where it goes.
    copies: Vec<(usize, usize)>,
}

impl SelectList {
    pub fn parse(text: &str) -> Result<Self, ExprError> {
        parse(text, |parser| {
            let mut list = Self { items: Vec::new(), star: None };
            loop {
                list.parse_item(parser)?;
                if !parser.consume_token(&Token::Comma) {
                    return match parser.peek_token() {
                        end if end.token == Token::EOF => Ok(list),
                        extra => Ok(parser.expected("a comma or AS", extra)?),
                    };
                }
            }
        })
    }

    fn parse_item(&mut self, parser: &mut Parser) -> Result<(), ExprError> {
        if parser.consume_token(&Token::Mul) {
            return self.star.replace(self.items.len()).map_or(Ok(()), |_| Err(ExprError::new("* is there twice")));
        }
        let line = parser.peek_token().span.start.line;
        let expr = parser.parse_expr()?;
        // AS is required, or a forgotten comma would silently rename a column.
        let alias = parser.parse_keyword(Keyword::AS).then(|| parser.parse_identifier()).transpose()?;
        let term = lower(&expr)?;
        let name = alias.map(|alias| alias.value).or_else(|| implied_name(&term)).ok_or_else(|| {
            ExprError::new(format!("the expression on line {line} of the list needs a name: add AS and the name"))
        })?;
        if self.items.iter().any(|item| item.name == name) {
            return Err(ExprError::new(format!("two columns are named {name:?}")));
        }
        self.items.push(Item { name, term });
        Ok(())
    }

    pub fn variables(&self) -> Vec<String> {
        distinct(self.items.iter().flat_map(|item| item.term.variables()))
    }

    /// Checks the types as far as `types` knows those of the variables.
    pub fn check(&self, types: impl Fn(&str) -> Option<Type>) -> Result<(), ExprError> {
        let compiler = Compiler::new(Scope::Validation(&types));
        let check = |item: &Item| compiler.compile(&item.term).map(drop).map_err(|error| error.in_column(&item.name));
        self.items.iter().try_for_each(check)
    }

    pub fn compile(&self, input: &Schema, variables: &Variables) -> Result<Projection, ExprError> {
        let Layout { positions, copies } = self.layout(input)?;
        let mut columns = vec![Column::new("", Type::Null); positions.len() + copies.len()];
        let mut steps = Vec::with_capacity(columns.len());
        let mut compiler = Compiler::new(Scope::Run { input, variables });
        compiler.aliases = Schema::new(columns.clone());
        for (index, position) in copies {
            columns[position] = input.columns[index].clone();
            steps.push((position, Node::Input(index)));
        }
        for (item, position) in self.items.iter().zip(positions) {
            let typed = compiler.compile(&item.term).map_err(|error| error.in_column(&item.name))?;
            columns[position] = Column::new(&item.name, typed.result());
            compiler.aliases.columns[position] = columns[position].clone();
            steps.push((position, typed.node));
        }
        Ok(Projection { schema: Arc::new(Schema::new(columns)), steps })
    }

    fn layout(&self, input: &Schema) -> Result<Layout, ExprError> {
        let Some(star) = self.star else {
            return Ok(Layout { positions: (0..self.items.len()).collect(), copies: Vec::new() });
        };
        let replaced: Vec<_> = self.items.iter().map(|item| input.find(&item.name)).collect();
        let star_position = replaced[..star].iter().filter(|index| index.is_none()).count();
        let mut free = (0..star_position).chain(star_position + input.columns.len()..);
        let mut positions = Vec::new();
        for (item, index) in self.items.iter().zip(&replaced) {
            let position = index.map(|index| star_position + index).or_else(|| free.next());
            if positions.contains(&position) {
                return Err(ExprError::new(format!("two columns take the place of {:?}", item.name)));
            }
            positions.push(position);
        }
        let copied = (0..input.columns.len()).filter(|index| !replaced.contains(&Some(*index)));
        let copies = copied.map(|index| (index, star_position + index)).collect();
        Ok(Layout { positions: positions.into_iter().flatten().collect(), copies })
    }
}

/// A column keeps its name, also through a cast.
fn implied_name(term: &Term) -> Option<String> {
    match term {
        Term::Column(name) => Some(name.clone()),
        Term::Apply(Operation::Cast(_) | Operation::TryCast(_), operands) => implied_name(&operands[0]),
        _ => None,
    }
}

/// A select list that is ready for rows of the schema that it was compiled against.
#[derive(Debug, Clone)]
pub struct Projection {
    schema: Arc<Schema>,
    /// Each output column's position and value, in the order of evaluation.
    steps: Vec<(usize, Node)>,
}

impl Projection {
    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    /// Appends the new row to a flat buffer, or nothing if it fails.
    pub fn apply(&self, input: &[Value], out: &mut Vec<Value>) -> Result<(), ExprError> {
        let start = out.len();
        out.resize_with(start + self.steps.len(), Value::default);
        self.fill(input, &mut out[start..]).inspect_err(|_| out.truncate(start))
    }

    fn fill(&self, input: &[Value], output: &mut [Value]) -> Result<(), ExprError> {
        let mut built_bytes = 0;
        for (position, node) in &self.steps {
            let (before, rest) = output.split_at_mut(*position);
            let (slot, after) = rest.split_first_mut().expect("a position lies within the row");
            let row = Row::in_list(input, [before, after], built_bytes);
            let name = || &self.schema.columns[*position].name;
            node.evaluate_into(&row, slot).map_err(|error| ExprError::from(error).in_column(name()))?;
            built_bytes = row.built_bytes.get();
        }
        Ok(())
    }
}
