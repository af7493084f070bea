//! Recognizes an `INSERT` of one row that does the same when many records share it.
//!
//! Rows of one statement may not see each other, so it must have no way to read a table: no subquery, and no function
//! but those listed here.

use super::statement::Statement;
use crate::expr::{Token, TokenKind};

const MAY_PRECEDE_A_PARENTHESIS: &str = "ABS AND CAST CHAR COALESCE CONCAT CONFLICT DATE DECIMAL ELSE GREATEST IN \
    LEAST LOWER NEXTVAL NOT NOW NULLIF NUMERIC OR ROUND THEN TRIM UPPER VALUES VARCHAR WHEN WHERE";

const RULES_IT_OUT: [&str; 6] = ["SELECT", "TABLE", "DEFAULT", "RETURNING", "@", ";"];

/// The statement is `{head} VALUES ({row}) {tail}`, and has variables only in its row.
pub struct PlainInsert {
    /// As it is written.
    pub table: String,
    pub head: String,
    pub row: String,
    pub tail: String,
    /// Whether a row may update one that is there.
    pub upserts: bool,
}

impl PlainInsert {
    pub fn find(statement: &Statement) -> Option<PlainInsert> {
        let tokens = &statement.tokens[..];
        let places: Vec<usize> = (0..tokens.len()).filter(|at| tokens[*at].kind != TokenKind::Blank).collect();
        let words = &statement.words;
        let is = |at: usize, text: &str| words.get(at).is_some_and(|(token, _)| token.is(text));
        let outermost = |from: usize, text: &str| (from..words.len()).find(|at| words[*at].1 == 0 && is(*at, text));
        let (into, values) = (outermost(0, "INTO")?, outermost(0, "VALUES")?);
        let close = outermost(values, ")")?;
        let is_harmless = |at: usize| {
            let is_call = words[at].0.name().is_some() && is(at + 1, "(");
            let is_known = MAY_PRECEDE_A_PARENTHESIS.split(' ').any(|name| is(at, name)) && !is(at.max(1) - 1, ".");
            let is_stray_variable = words[at].0.variable().is_some() && !(values..close).contains(&at);
            (!is_call || is_known || at < values)
                && !tells_the_time(&words[at].0)
                && !is_stray_variable
                && !RULES_IT_OUT.iter().any(|it| is(at, it))
        };
        let is_one_row = is(0, "INSERT")
            && into < values
            && outermost(0, "UPDATE").is_none_or(|at| at > close)
            && is(values + 1, "(")
            && (close + 1 == words.len() || is(close + 1, "ON") || is(close + 1, "AS"));
        if !is_one_row || close == values + 2 || !(0..words.len()).all(is_harmless) {
            return None;
        }
        let name_end = (into + 2..).step_by(2).find(|at| !is(*at, "."))?.min(values);
        let text = |tokens: &[Token]| tokens.iter().map(|token| token.text).collect();
        Some(PlainInsert {
            table: words[into + 1..name_end].iter().map(|(token, _)| token.text).collect(),
            head: text(&tokens[..places[values]]),
            row: text(&tokens[places[values + 1] + 1..places[close]]),
            tail: text(&tokens[places[close] + 1..]),
            upserts: outermost(close, "UPDATE").is_some(),
        })
    }
}

/// PostgreSQL reads these literals when it prepares a statement, and a shared one is prepared once.
fn tells_the_time(token: &Token) -> bool {
    let is_relative = |word: &str| ["now", "today", "tomorrow", "yesterday"].contains(&word.to_lowercase().as_str());
    token.kind == TokenKind::String && token.text.split(|letter: char| !letter.is_alphabetic()).any(is_relative)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::connectors::sql::statement::parse;
    use crate::db::Dialect;

    fn find(text: &str) -> Option<PlainInsert> {
        PlainInsert::find(&Statement::new(&parse(text).unwrap(), Dialect::Postgres).unwrap())
    }

    #[test]
    fn an_insert_is_cut_around_its_row() {
        let text = "insert into s.\"T\" AS t (a, b) values (:a, round(:b, 2)) ON CONFLICT (a) DO UPDATE SET b = 1";
        let PlainInsert { table, head, row, tail, upserts } = find(text).unwrap();
        assert_eq!([table, head, row], ["s.\"T\"", "insert into s.\"T\" AS t (a, b) ", ":a, round(:b, 2)"]);
        assert_eq!((tail.as_str(), upserts), (" ON CONFLICT (a) DO UPDATE SET b = 1", true));
    }

    #[test]
    fn a_statement_that_could_tell_is_left_alone() {
        for text in [
            "INSERT INTO t VALUES (:a, (SELECT count(*) FROM t))",
            "INSERT INTO t VALUES (:a, rows_so_far())",
            "INSERT INTO t VALUES (own.round(:a))",
            "INSERT INTO t VALUES (:a, DEFAULT)",
            "INSERT INTO t VALUES (:a), (:b)",
            "INSERT INTO t VALUES (:a) ON CONFLICT (a) DO UPDATE SET b = :b",
            "INSERT INTO t VALUES (:a) ON CONFLICT (a) DO UPDATE SET b = rows_so_far()",
            "INSERT INTO t SET a = :a ON DUPLICATE KEY UPDATE a = VALUES(a)",
            "WITH gone AS (DELETE FROM t) INSERT INTO t VALUES (:a)",
            "INSERT INTO t VALUES (:a) LIMIT 1",
            "INSERT INTO t VALUES (:a, 'Now')",
            "UPDATE t SET a = :a",
        ] {
            assert!(find(text).is_none(), "{text}");
        }
    }
}
