//! What Tranche needs to know of a user's statement, found from its tokens alone.

use crate::api::digest;
use crate::connectors::{Error, Result};
use crate::db::{Dialect, Query};
use crate::expr::{Sql, Token, TokenKind, Variables};
use crate::record::Type;

pub struct Statement<'a> {
    dialect: Dialect,
    pub tokens: Vec<Token<'a>>,
    /// The tokens that are not blank, each with the number of parentheses around it.
    pub words: Vec<(Token<'a>, usize)>,
}

pub fn parse(text: &str) -> Result<Sql> {
    Sql::parse(text).map_err(Error::fatal)
}

pub fn unknown_variable(name: &str) -> Error {
    Error::fatal(format!("there is no variable :{name}"))
}

/// A user's statement with the step's variables bound.
pub fn bind(text: &str, dialect: Dialect, variables: &Variables) -> Result<Query> {
    Statement::new(&parse(text)?, dialect)?.bind(variables)
}

impl<'a> Statement<'a> {
    pub fn new(sql: &'a Sql, dialect: Dialect) -> Result<Statement<'a>> {
        let tokens = sql.tokens(dialect.syntax()).map_err(Error::fatal)?;
        let mut depth = 0_usize;
        let mut words = Vec::new();
        for token in tokens.iter().filter(|token| token.kind != TokenKind::Blank) {
            depth = depth.saturating_sub(token.is(")").into());
            words.push((*token, depth));
            depth += usize::from(token.is("("));
        }
        let statement = Statement { dialect, tokens, words };
        statement.refuse_placeholders()?;
        Ok(statement)
    }

    pub fn bind(&self, variables: &Variables) -> Result<Query> {
        self.refuse_date_arithmetic(|name| variables.get(name).map(|value| value.kind()))?;
        let mut query = Query::default();
        for token in &self.tokens {
            match token.variable() {
                Some(name) => query.bind_variable(name, variables.get(name).ok_or_else(|| unknown_variable(name))?),
                None => query.push(token.text),
            };
        }
        Ok(query)
    }

    /// The database's own placeholders would take the values that are meant for others.
    fn refuse_placeholders(&self) -> Result<()> {
        let mark = if self.dialect == Dialect::Postgres { "$" } else { "?" };
        match self.words.iter().any(|(token, _)| token.is(mark)) {
            true => Err(Error::fatal(format!("{mark} is not a placeholder here: write variables as :name"))),
            false => Ok(()),
        }
    }

    /// `:day + 6` is the number 20260132 on MySQL and 2032 on SQLite, and silently matches nothing.
    pub fn refuse_date_arithmetic(&self, kind_of: impl Fn(&str) -> Option<Type>) -> Result<()> {
        let advice = match self.dialect {
            Dialect::Postgres => return Ok(()),
            Dialect::MySql | Dialect::MariaDb => "use INTERVAL 6 DAY or DATEDIFF",
            Dialect::Sqlite => "use date(..., '+6 days') or julianday",
        };
        for (at, (token, _)) in self.words.iter().enumerate() {
            let Some(name) = token.variable() else { continue };
            let after = self.is(at + 1, &["+", "-"]) && !self.is(at + 2, &["INTERVAL"]);
            let before = at > 0
                && self.is(at - 1, &["+", "-"])
                && !(at.saturating_sub(5)..at).any(|earlier| self.is(earlier, &["INTERVAL"]));
            if (after || before) && matches!(kind_of(name), Some(Type::Date | Type::Timestamp | Type::TimestampTz)) {
                return Err(Error::fatal(format!(
                    "{} would take the date :{name} for a number in + or -: {advice}, or compute it in a parameter's expr",
                    self.dialect
                )));
            }
        }
        Ok(())
    }

    fn is(&self, at: usize, choices: &[&str]) -> bool {
        self.words.get(at).is_some_and(|(token, _)| choices.iter().any(|choice| token.is(choice)))
    }

    fn mentions(&self, choices: &[&str]) -> bool {
        (0..self.words.len()).any(|at| self.is(at, choices))
    }

    /// The same for two statements that differ only in layout and comments.
    pub fn fingerprint(&self, more: &[String]) -> String {
        let words = self.words.iter().map(|(token, _)| token.text).chain(more.iter().map(String::as_str));
        digest(words.collect::<Vec<_>>().join(" "), 16)
    }

    /// Whether the database would have to run all of it again for each page.
    pub fn defeats_paging(&self) -> bool {
        self.words.iter().enumerate().any(|(at, (_, depth))| {
            // A subquery that picks one row, as in `(SELECT ... ORDER BY day DESC LIMIT 1)`, is common and cheap.
            let picks_one = *depth > 0 && self.is(at + 1, &["1"]);
            (*depth == 0 && self.is(at, &["ORDER", "FETCH"]))
                || (self.is(at, &["LIMIT"]) && !picks_one)
                || self.is(at, &["OVER"])
        })
    }

    /// Whether the column is computed by a window function, in any of the nested select lists.
    pub fn computes_by_window(&self, column: &str) -> bool {
        let items = self.select_items();
        let mut computed: Vec<&str> = Vec::new();
        // An item may use a name that a later one defines, so the search goes on until it finds no more.
        while let Some(name) = items.iter().find_map(|item| {
            let windowed = item.iter().any(|(token, _)| token.is("OVER"));
            let unnamed = item.last()?.0.is(")");
            let name = if unnamed && windowed { item.first() } else { item.last() }?.0.name()?;
            let derived = || item.iter().filter_map(|(token, _)| token.name()).any(|used| has(&computed, used));
            (!has(&computed, name) && (windowed || derived())).then_some(name)
        }) {
            computed.push(name);
        }
        has(&computed, column)
    }

    fn select_items(&self) -> Vec<&[(Token<'a>, usize)]> {
        let mut items = Vec::new();
        for start in (0..self.words.len()).filter(|at| self.is(*at, &["SELECT"])) {
            let (depth, rest) = (self.words[start].1, &self.words[start + 1..]);
            let end = rest.iter().position(|(token, at)| *at < depth || (*at == depth && token.is("FROM")));
            items.extend(rest[..end.unwrap_or(rest.len())].split(|(token, at)| *at == depth && token.is(",")));
        }
        items
    }

    /// Whether the count that the database gives for it is one of changed rows.
    pub fn changes_rows(&self) -> bool {
        const CHANGES: &[&str] = &["INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE"];
        let main = (0..self.words.len())
            .find(|at| self.words[*at].1 == 0 && (self.is(*at, CHANGES) || self.is(*at, &["SELECT"])));
        self.is(0, CHANGES) || (self.is(0, &["WITH"]) && main.is_some_and(|at| self.is(at, CHANGES)))
    }

    /// Whether it would end the open transaction, or cannot run inside one.
    pub fn commits_by_itself(&self) -> bool {
        const CONTROL: &[&str] = &["BEGIN", "START", "COMMIT", "END", "ABORT"];
        if self.is(0, CONTROL) || (self.is(0, &["ROLLBACK"]) && !self.mentions(&["TO"])) {
            return true;
        }
        match self.dialect {
            Dialect::Postgres => {
                self.is(0, &["VACUUM"])
                    || (self.is(0, &["PREPARE"]) && self.is(1, &["TRANSACTION"]))
                    || (self.is(0, &["CREATE", "DROP", "REINDEX"]) && self.is(1, &["DATABASE", "TABLESPACE"]))
                    || (self.is(0, &["CREATE", "DROP", "REINDEX", "ALTER"]) && self.mentions(&["CONCURRENTLY"]))
            }
            Dialect::MySql | Dialect::MariaDb => {
                const IMPLICIT: &str = "ALTER ANALYZE CACHE CHECK FLUSH GRANT INSTALL LOCK OPTIMIZE RENAME REPAIR \
                                        RESET REVOKE TRUNCATE UNINSTALL UNLOCK XA";
                IMPLICIT.split(' ').any(|word| self.is(0, &[word]))
                    || (self.is(0, &["CREATE", "DROP"]) && !self.is(1, &["TEMPORARY"]))
                    || (self.is(0, &["SET"]) && self.mentions(&["AUTOCOMMIT", "PASSWORD"]))
            }
            // Only SQLite runs what follows a semicolon.
            Dialect::Sqlite => {
                self.is(0, &["VACUUM"])
                    || (0..self.words.len()).any(|at| self.is(at, &[";"]) && self.is(at + 1, &["COMMIT", "ROLLBACK"]))
            }
        }
    }
}

fn has(names: &[&str], name: &str) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(text: &str, dialect: Dialect, question: impl Fn(&Statement) -> bool) -> bool {
        question(&Statement::new(&parse(text).unwrap(), dialect).unwrap())
    }

    #[test]
    fn a_window_column_is_followed_through_aliases() {
        let text = "SELECT id, n + 1 AS place FROM (SELECT id, rank() OVER (ORDER BY a, id) n FROM t) ranked";
        assert!(judge(text, Dialect::Postgres, |it| it.computes_by_window("place") && !it.computes_by_window("id")));
        assert!(
            judge("SELECT row_number() OVER () FROM t", Dialect::Postgres, |it| it.computes_by_window("row_number"))
        );
    }

    #[test]
    fn only_an_order_a_limit_or_a_window_defeats_paging() {
        for (text, defeats) in [
            ("SELECT a FROM t ORDER BY b", true),
            ("SELECT a FROM (SELECT a FROM t LIMIT 50) some", true),
            ("SELECT a, sum(b) OVER () FROM t", true),
            ("SELECT a, (SELECT b FROM u ORDER BY c LIMIT 1) FROM t WHERE s = 'ORDER'", false),
        ] {
            assert_eq!(judge(text, Dialect::Postgres, |it| it.defeats_paging()), defeats, "{text}");
        }
    }

    #[test]
    fn which_statements_commit_depends_on_the_database() {
        for (text, dialect, commits) in [
            ("/* empty it */ truncate t", Dialect::MySql, true),
            ("TRUNCATE t", Dialect::Postgres, false),
            ("CREATE TEMPORARY TABLE t (a int)", Dialect::MariaDb, false),
            ("CREATE UNIQUE INDEX CONCURRENTLY i ON t (a)", Dialect::Postgres, true),
            ("REFRESH MATERIALIZED VIEW CONCURRENTLY v", Dialect::Postgres, false),
            ("DELETE FROM t; COMMIT", Dialect::Sqlite, true),
        ] {
            assert_eq!(judge(text, dialect, |it| it.commits_by_itself()), commits, "{text}");
        }
    }
}
