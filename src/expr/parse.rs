//! Runs sqlparser over a text, within limits of length and depth.

use std::collections::BTreeMap;

use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use super::ExprError;
use super::variable::name_length;

const MAX_BYTES: usize = 64 * 1024;

/// Bounds the recursion of everything that walks a tree later, on whatever thread.
pub const MAX_DEPTH: usize = 200;

/// sqlparser's frames are very large in a debug build. It also builds `a+a+a+...` in a loop, past its own depth limit,
/// and then drops it by recursion. So its trees live only on a thread with this much (mostly untouched) stack.
const PARSER_STACK_BYTES: usize = 128 * 1024 * 1024;

/// Gives `read` a parser over `text`, all of which it must use up.
pub fn parse<T: Send>(
    text: &str,
    read: impl FnOnce(&mut Parser) -> Result<T, ExprError> + Send,
) -> Result<T, ExprError> {
    if text.len() > MAX_BYTES {
        return Err(ExprError::new(format!("the expression has {} bytes, and the limit is {MAX_BYTES}", text.len())));
    }
    let tokens = tokens(text)?;
    if nesting(&tokens) > MAX_DEPTH {
        return Err(too_deep());
    }
    let run = || {
        let parser = Parser::new(&PostgreSqlDialect {}).with_recursion_limit(MAX_DEPTH + 1);
        let mut parser = parser.with_tokens_with_locations(tokens);
        let parsed = read(&mut parser)?;
        match parser.peek_token() {
            end if end.token == Token::EOF => Ok(parsed),
            extra => Ok(parser.expected("an operator or the end", extra)?),
        }
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn_scoped(scope, run);
        let thread = thread.map_err(|error| ExprError::new(format!("cannot start the parser: {error}")))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Past its own limit, sqlparser takes a `CASE` or a `NOT` for a column, and then reports a syntax error.
fn nesting(tokens: &[TokenWithSpan]) -> usize {
    let (mut open, mut negations, mut deepest) = (0_usize, 0, 0);
    for token in tokens.iter().map(|it| &it.token).filter(|token| !matches!(token, Token::Whitespace(_))) {
        let keyword = if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword };
        open += usize::from(*token == Token::LParen || keyword == Keyword::CASE);
        open = open.saturating_sub(usize::from(*token == Token::RParen || keyword == Keyword::END));
        negations = if keyword == Keyword::NOT { negations + 1 } else { 0 };
        deepest = deepest.max(open + negations);
    }
    deepest
}

pub fn too_deep() -> ExprError {
    ExprError::new(format!("the expression is nested or chained more than {MAX_DEPTH} deep; split it into parts"))
}

impl From<ParserError> for ExprError {
    fn from(error: ParserError) -> Self {
        match error {
            ParserError::RecursionLimitExceeded => too_deep(),
            ParserError::TokenizerError(reason) | ParserError::ParserError(reason) => {
                Self::new(format!("syntax error: {reason}"))
            }
        }
    }
}

/// The text's tokens, with each variable as one placeholder.
///
/// A name like `steps.2nd--load.read` is not valid SQL, so names are blanked out before the tokenizer sees them.
/// A first pass, with everything blanked that looks like one, tells which colons are outside strings and comments.
fn tokens(text: &str) -> Result<Vec<TokenWithSpan>, ExprError> {
    let tokenize =
        |text: &str| Tokenizer::new(&PostgreSqlDialect {}, text).tokenize_with_location().map_err(ParserError::from);
    let trial = tokenize(&blank_names(text, |_| true).0)?;
    let colons: Vec<_> = trial.iter().filter(|it| it.token == Token::Colon).map(|it| it.span.start).collect();
    let (blanked, names) = blank_names(text, |location| colons.binary_search(&location).is_ok());

    let mut tokens = Vec::new();
    let mut source = tokenize(&blanked)?.into_iter();
    while let Some(mut token) = source.next() {
        if let Some(name) = names.get(&token.span.start) {
            token.token = Token::Placeholder(format!(":{name}"));
            source.next();
        }
        match &token.token {
            Token::LBracket => return Err(ExprError::new("arrays are not supported")),
            Token::Word(word) if word.keyword == Keyword::SELECT => {
                return Err(ExprError::new("SELECT has no place in an expression; to read a table, use a lookup"));
            }
            _ => tokens.push(token),
        }
    }
    Ok(tokens)
}

/// Overwrites the name after each chosen colon with underscores, and gives the names by where their colons are.
fn blank_names(text: &str, chosen: impl Fn(Location) -> bool) -> (String, BTreeMap<Location, &str>) {
    let (mut blanked, mut names) = (String::with_capacity(text.len()), BTreeMap::new());
    let (mut location, mut name_end) = (Location::new(1, 1), 0);
    for (offset, letter) in text.char_indices() {
        blanked.push(if offset < name_end { '_' } else { letter });
        if letter == ':' && chosen(location) {
            let after = &text[offset + 1..];
            let name = &after[..name_length(after)];
            name_end = offset + 1 + name.len();
            names.extend((!name.is_empty()).then_some((location, name)));
        }
        location = match letter {
            '\n' => Location::new(location.line + 1, 1),
            _ => Location::new(location.line, location.column + 1),
        };
    }
    (blanked, names)
}
