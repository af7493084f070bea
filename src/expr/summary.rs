//! Lists of expressions about all records, such as `'T', count(*), sum(amount)`.
//!
//! Each aggregate becomes a variable. What is left are ordinary expressions: some to add up over the records, and the
//! list's own, which are evaluated once with the totals.

use std::sync::LazyLock;

use regex::Regex;

use super::{ExprError, Expression, Variables};
use crate::record::{Decimal, Type, Value};

/// Quoted text is matched too, so that nothing inside it is taken for syntax.
static LANDMARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)'[^']*'|"[^"]*"|--.*|\b(count|sum)\s*\(|[(),]|(\sAS\s+(?:\w+|"[^"]*"))"#)
        .expect("the pattern is a valid literal")
});

const COUNT: &str = "total.count";

#[derive(Debug, Clone, Default)]
pub struct Summary {
    /// The list's expressions.
    pub fields: Vec<String>,
    /// The expressions to add up.
    pub sums: Vec<String>,
}

impl Summary {
    pub fn parse(text: &str) -> Result<Self, ExprError> {
        let (mut summary, mut field, mut copied, mut depth) = (Self::default(), String::new(), 0, 0);
        // The aggregate that is open: whether it counts, and the depth outside it.
        let mut aggregate = None;
        for landmark in LANDMARK.captures_iter(text) {
            let whole = landmark.get_match();
            let before = &text[copied..whole.start()];
            match (whole.as_str(), landmark.get(1), aggregate) {
                (_, Some(_), Some(_)) => return Err(ExprError::new("count and sum cannot be nested")),
                (_, Some(name), None) => {
                    field += before;
                    (aggregate, depth) = (Some((name.as_str().eq_ignore_ascii_case("count"), depth)), depth + 1);
                }
                (")", _, Some((counts, outside))) if depth == outside + 1 => {
                    field += &summary.add_aggregate(counts, before.trim());
                    (aggregate, depth) = (None, outside);
                }
                (",", ..) if depth == 0 => summary.fields.push(std::mem::take(&mut field) + before),
                _ if depth == 0 && landmark.get(2).is_some() => field += before,
                (other, ..) => {
                    depth += i32::from(other == "(") - i32::from(other == ")");
                    continue;
                }
            }
            copied = whole.end();
        }
        if aggregate.is_some() {
            return Err(ExprError::new("syntax error: a closing parenthesis is missing"));
        }
        summary.fields.push(field + &text[copied..]);
        Ok(summary)
    }

    /// Returns what stands in its place.
    fn add_aggregate(&mut self, counts: bool, argument: &str) -> String {
        let name = sum_name(self.sums.len());
        let (summed, stand_in) = match (counts, argument) {
            (true, "*") => return format!("(:{COUNT})"),
            (true, _) => (format!("CASE WHEN ({argument}) IS NULL THEN 0 ELSE 1 END"), format!("((:{name})::bigint)")),
            (false, _) => (argument.to_owned(), format!("(:{name})")),
        };
        self.sums.push(summed);
        stand_in
    }

    /// The variables that stand for the aggregates in `fields`.
    pub fn total_variables(&self) -> impl Iterator<Item = (String, Type)> {
        let sums = (0..self.sums.len()).map(|index| (sum_name(index), Type::Decimal));
        std::iter::once((COUNT.to_owned(), Type::Long)).chain(sums)
    }

    /// The list's values, given the number of records and the total of each of `sums`.
    pub fn evaluate(&self, count: u64, sums: &[Decimal], variables: &Variables) -> Result<Vec<Value>, ExprError> {
        let totals = std::iter::once(Value::Long(count.cast_signed())).chain(sums.iter().map(|sum| (*sum).into()));
        let mut variables = variables.clone();
        variables.extend(self.total_variables().map(|(name, _)| name).zip(totals));
        self.fields.iter().map(|field| Expression::parse(field)?.evaluate(&variables)).collect()
    }
}

fn sum_name(index: usize) -> String {
    format!("total.sum{index}")
}
