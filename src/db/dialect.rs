//! Which database a connection speaks to.

use std::fmt;

use crate::expr::Syntax;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    MySql,
    MariaDb,
    Sqlite,
}

impl Dialect {
    pub fn syntax(self) -> Syntax {
        match self {
            Dialect::Postgres => Syntax::Postgres,
            Dialect::MySql | Dialect::MariaDb => Syntax::MySql,
            Dialect::Sqlite => Syntax::Sqlite,
        }
    }

    /// Quotes one name. SQLite gets backticks, as it takes an unknown name in double quotes for a string.
    pub fn quote(self, name: &str) -> String {
        match self {
            Dialect::Postgres => format!("\"{}\"", name.replace('"', "\"\"")),
            _ => format!("`{}`", name.replace('`', "``")),
        }
    }

    /// What ends a SELECT that must lock its rows. A SQLite transaction already has the whole file.
    pub fn for_update(self) -> &'static str {
        if self == Dialect::Sqlite { "" } else { " FOR UPDATE" }
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Dialect::Postgres => "PostgreSQL",
            Dialect::MySql => "MySQL",
            Dialect::MariaDb => "MariaDB",
            Dialect::Sqlite => "SQLite",
        })
    }
}
