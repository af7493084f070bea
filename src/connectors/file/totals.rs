//! Header and trailer records, and the totals that they state.

use serde::{Deserialize, Serialize};

use super::style::to_decimal;
use crate::{
    api::FileLayout,
    connectors::{Error, Result},
    expr::{Compiled, ExprError, Expression, Summary, Variables},
    record::{Decimal, Schema, Value},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub count: u64,
    /// One for each of [`Controls::sums`], unless there has been no record.
    sums: Vec<Value>,
}

impl Totals {
    /// Counts a record, whose `terms` are from [`Summands::evaluate`].
    #[inline]
    pub fn add(&mut self, terms: &[Decimal]) -> Result<()> {
        self.count += 1;
        self.sums.resize(terms.len(), Value::Null);
        for (sum, term) in self.sums.iter_mut().zip(terms) {
            *sum = to_decimal(sum).map_err(Error::fatal)?.checked_add(*term).map_err(Error::fatal)?.into();
        }
        Ok(())
    }

    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if other.count > 0 {
            self.add(&other.decimals(other.sums.len())?)?;
            self.count += other.count - 1;
        }
        Ok(())
    }

    fn decimals(&self, length: usize) -> Result<Vec<Decimal>> {
        (0..length)
            .map(|index| to_decimal(self.sums.get(index).unwrap_or(&Value::Null)).map_err(Error::fatal))
            .collect()
    }
}

/// A file's `headerRecord` and `trailerRecord`.
pub struct Controls {
    header: Option<Summary>,
    trailer: Option<Summary>,
}

pub struct ControlRecords {
    pub header: Option<Vec<Value>>,
    pub trailer: Option<Vec<Value>>,
}

impl Controls {
    pub fn of(layout: &FileLayout) -> Result<Self> {
        let parse = |text: &Option<String>| text.as_deref().map(Summary::parse).transpose().map_err(Error::fatal);
        Ok(Self { header: parse(&layout.header_record)?, trailer: parse(&layout.trailer_record)? })
    }

    /// The expressions to add up: the header's, then the trailer's.
    pub fn sums(&self) -> impl Iterator<Item = &String> {
        self.header.iter().chain(&self.trailer).flat_map(|summary| &summary.sums)
    }

    pub fn summands(&self, schema: &Schema, variables: &Variables) -> Result<Summands> {
        let compile = |text: &String| {
            let compiled = Expression::parse(text).and_then(|expression| expression.compile(schema, variables));
            compiled.map_err(|error| Error::fatal(error).within(format_args!("sum({text})")))
        };
        Ok(Summands(self.sums().filter(|_| !schema.columns.is_empty()).map(compile).collect::<Result<_>>()?))
    }

    pub fn records(&self, totals: &Totals, variables: &Variables) -> Result<ControlRecords> {
        let sums = totals.decimals(self.sums().count())?;
        let (first, second) = sums.split_at(self.header.as_ref().map_or(0, |summary| summary.sums.len()));
        let evaluate = |name, summary: &Option<Summary>, sums| {
            let values = summary.as_ref().map(|summary| summary.evaluate(totals.count, sums, variables));
            values.transpose().map_err(|error: ExprError| Error::fatal(error).within(name))
        };
        Ok(ControlRecords {
            header: evaluate("headerRecord", &self.header, first)?,
            trailer: evaluate("trailerRecord", &self.trailer, second)?,
        })
    }
}

pub struct Summands(Vec<Compiled>);

impl Summands {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Appends what the record adds to each sum.
    #[inline]
    pub fn evaluate(&self, row: &[Value], terms: &mut Vec<Decimal>) -> Result<(), String> {
        for summand in &self.0 {
            terms.push(to_decimal(&summand.evaluate(row).map_err(|error| error.to_string())?)?);
        }
        Ok(())
    }
}
