//! A statement in a database's own dialect, with `:name` variables.
//!
//! Tranche never parses such a statement: it only cuts it into tokens, so that whatever the database accepts
//! reaches it unchanged. Strings and comments differ between databases, so the cutting takes a [`Syntax`].

use super::ExprError;
use super::variable::name_length;

/// The rules by which a database finds the ends of strings, names and comments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Postgres,
    MySql,
    Sqlite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// White space or a comment.
    Blank,
    /// A keyword, a bare name or a number.
    Word,
    QuotedName,
    String,
    Variable,
    Symbol,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub kind: TokenKind,
    /// As it was written, quotes and colon included.
    pub text: &'a str,
}

impl<'a> Token<'a> {
    /// Whether this is the given keyword or symbol, in any letter case.
    pub fn is(&self, text: &str) -> bool {
        matches!(self.kind, TokenKind::Word | TokenKind::Symbol) && self.text.eq_ignore_ascii_case(text)
    }

    pub fn variable(&self) -> Option<&'a str> {
        (self.kind == TokenKind::Variable).then(|| &self.text[1..])
    }

    /// A bare or quoted name, without its quotes.
    pub fn name(&self) -> Option<&'a str> {
        match self.kind {
            TokenKind::Word => Some(self.text),
            TokenKind::QuotedName => Some(&self.text[1..self.text.len() - 1]),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sql {
    text: String,
    variables: Vec<String>,
}

impl Sql {
    /// Accepts a statement that is well formed for any database, as the URL is often not known before the run.
    pub fn parse(text: &str) -> Result<Sql, ExprError> {
        let tokens = tokenize(text, Syntax::Postgres).or_else(|error| tokenize(text, Syntax::MySql).or(Err(error)))?;
        if tokens.is_empty() {
            return Err(ExprError::new("the statement is empty"));
        }
        let mut variables: Vec<String> = Vec::new();
        for name in tokens.iter().filter_map(Token::variable) {
            if !variables.iter().any(|known| known == name) {
                variables.push(name.to_owned());
            }
        }
        Ok(Sql { text: text.to_owned(), variables })
    }

    /// The variables it names, each once, in order of first use.
    pub fn variables(&self) -> Vec<String> {
        self.variables.clone()
    }

    /// Its tokens, less any semicolons and comments at the end, so that it can be put inside another statement.
    pub fn tokens(&self, syntax: Syntax) -> Result<Vec<Token<'_>>, ExprError> {
        tokenize(&self.text, syntax)
    }
}

fn tokenize(text: &str, syntax: Syntax) -> Result<Vec<Token<'_>>, ExprError> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let Some((kind, length)) = next_token(rest, tokens.last(), syntax) else {
            let start: String = rest.chars().take_while(|c| *c != '\n').take(24).collect();
            return Err(ExprError::new(format!("a string, name or comment is never closed: {start}")));
        };
        tokens.push(Token { kind, text: &rest[..length] });
        rest = &rest[length..];
    }
    while tokens.last().is_some_and(|token| token.kind == TokenKind::Blank || token.is(";")) {
        tokens.pop();
    }
    Ok(tokens)
}

/// The kind and length of the token that starts `text`, or nothing if it never ends.
fn next_token(text: &str, previous: Option<&Token>, syntax: Syntax) -> Option<(TokenKind, usize)> {
    let (postgres, mysql) = (syntax == Syntax::Postgres, syntax == Syntax::MySql);
    let line = || (TokenKind::Blank, text.find('\n').unwrap_or(text.len()));
    // `list[low:high]` is a slice, and `label:BEGIN` a label.
    let follows_operand = previous.is_some_and(|token| token.name().is_some() || token.is(")") || token.is("]"));
    Some(match text.as_bytes() {
        [b'-', b'-', next @ ..] if !mysql || next.first().is_none_or(u8::is_ascii_whitespace) => line(),
        [b'#', ..] if mysql => line(),
        [b'/', b'*', ..] => (TokenKind::Blank, comment_length(text, postgres)?),
        [b'\'', ..] => {
            let escapes = mysql || (postgres && previous.is_some_and(|token| token.is("e")));
            (TokenKind::String, quoted_length(text, b'\'', escapes)?)
        }
        [b'"', ..] if mysql => (TokenKind::String, quoted_length(text, b'"', true)?),
        [quote @ (b'"' | b'`'), ..] => (TokenKind::QuotedName, quoted_length(text, *quote, false)?),
        [b'[', ..] if syntax == Syntax::Sqlite => (TokenKind::QuotedName, text.find(']')? + 1),
        [b'$', ..] if postgres => match dollar_tag(text) {
            Some(tag) => (TokenKind::String, text[tag.len()..].find(tag)? + 2 * tag.len()),
            None => (TokenKind::Symbol, 1),
        },
        [b':', b':', ..] => (TokenKind::Symbol, 2),
        [b':', ..] if !follows_operand && text[1..].starts_with(starts_name) => {
            (TokenKind::Variable, 1 + name_length(&text[1..]))
        }
        [byte, ..] if byte.is_ascii_whitespace() => {
            (TokenKind::Blank, prefix_length(text, |c| c.is_ascii_whitespace()))
        }
        _ => match prefix_length(text, |c| continues_name(c) || c == '$' || !c.is_ascii()) {
            0 => (TokenKind::Symbol, 1),
            length => (TokenKind::Word, length),
        },
    })
}

fn starts_name(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

fn continues_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn prefix_length(text: &str, belongs: impl Fn(char) -> bool) -> usize {
    text.find(|c| !belongs(c)).unwrap_or(text.len())
}

fn dollar_tag(text: &str) -> Option<&str> {
    let end = 1 + prefix_length(&text[1..], continues_name);
    text[end..].starts_with('$').then(|| &text[..=end])
}

fn quoted_length(text: &str, quote: u8, backslash_escapes: bool) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut at = 1;
    loop {
        at += match *bytes.get(at)? {
            b'\\' if backslash_escapes => 2,
            byte if byte != quote => 1,
            _ if bytes.get(at + 1) == Some(&quote) => 2,
            _ => return Some(at + 1),
        };
    }
}

fn comment_length(text: &str, nests: bool) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        (depth, at) = match text.as_bytes().get(at..at + 2)? {
            b"*/" => (depth - 1, at + 2),
            b"/*" if nests => (depth + 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    Some(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables(text: &str) -> Vec<String> {
        Sql::parse(text).unwrap().variables()
    }

    #[test]
    fn variables_are_found_past_strings_comments_casts_and_slices() {
        let text =
            "SELECT ':a''', E'\\':b', \":c\", $x$ :d $x$, n::int, l[i:j] /* :e /* :f */ :g */ -- :h\n, :day::text";
        assert_eq!(variables(text), ["day"]);
    }

    #[test]
    fn only_the_name_of_a_step_may_have_hyphens() {
        assert_eq!(
            variables("SELECT :steps.load-rows.read-:job.instance_id-1, :day-1, :day"),
            ["steps.load-rows.read", "job.instance_id", "day"]
        );
    }

    #[test]
    fn mysql_has_its_own_escapes_and_comments() {
        let sql = Sql::parse("SELECT 'it\\'s :a', 1--:b # :c").unwrap();
        let found: Vec<_> = sql.tokens(Syntax::MySql).unwrap().iter().filter_map(Token::variable).collect();
        assert_eq!(found, ["b"]);
    }

    #[test]
    fn semicolons_and_comments_at_the_end_are_dropped() {
        let sql = Sql::parse("SELECT doc ? 'é' ; -- done").unwrap();
        let text: String = sql.tokens(Syntax::Postgres).unwrap().iter().map(|token| token.text).collect();
        assert_eq!(text, "SELECT doc ? 'é'");
    }

    #[test]
    fn an_empty_or_unclosed_statement_is_refused() {
        for text in ["", " ; -- nothing", "SELECT 'open", "SELECT /* open"] {
            assert!(Sql::parse(text).is_err(), "{text}");
        }
    }
}
