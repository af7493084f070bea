//! PostgreSQL's regular expressions, rewritten for the regex crate.
//!
//! The two differ in their escapes and in which of several matches they choose: PostgreSQL takes the longest, and
//! the regex crate the first that it tries. What cannot be made to agree is refused.

use std::iter::Peekable;
use std::ops::Range;
use std::str::Chars;

use regex_automata::meta::Regex;
use regex_automata::util::{captures::Captures, syntax};
use regex_automata::{Anchored, Input, MatchKind};

use crate::record::ValueError;

const MAX_COMPILED_BYTES: usize = 16 << 20;
const LETTER: &str = r"\p{Alphabetic}";
const WORD: &str = r"\p{Alphabetic}\p{Nd}_";
/// No-break spaces are not white space in PostgreSQL.
const SPACE: &str = r"[\s--[\x85\xA0\u2007\u202F]]";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Test,
    Locate,
    Replace,
}

#[derive(Debug, Clone)]
pub struct Pattern {
    first: Regex,
    /// Finds where the longest match ends. None if the shortest is wanted, or it does not matter.
    longest: Option<Regex>,
    pub replaces_all: bool,
    repeats_nothing: bool,
}

impl Pattern {
    pub fn new(pattern: &str, flags: &str, purpose: Purpose) -> Result<Self, ValueError> {
        let invalid = |reason: &str| {
            ValueError::new(format!("cannot use the regular expression {}: {reason}", ValueError::excerpt(pattern)))
        };
        if !flags.chars().all(|flag| flag == 'i' || (flag == 'g' && purpose == Purpose::Replace)) {
            return Err(invalid("the flags are i, and g for regexp_replace"));
        }
        let body = pattern.strip_prefix("(?i)").unwrap_or(pattern);
        let ignores_case = flags.contains('i') || body.len() < pattern.len();
        let rewrite = Rewrite::of(body, ignores_case).map_err(invalid)?;
        if purpose != Purpose::Test && rewrite.is_lazy && rewrite.choices > 1 {
            return Err(invalid("a lazy quantifier must be the only quantifier, with no | beside it"));
        }
        let build = |kind| {
            let config = Regex::config().match_kind(kind).nfa_size_limit(Some(MAX_COMPILED_BYTES));
            Regex::builder().configure(config).build(&rewrite.out).map_err(|error| match error.syntax_error() {
                // The lines before the last one quote the rewritten pattern.
                Some(error) => {
                    invalid(error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: "))
                }
                None => invalid("it is too large"),
            })
        };
        let wants_longest = purpose != Purpose::Test && !rewrite.is_lazy && rewrite.choices > 0;
        let longest = wants_longest.then(|| build(MatchKind::All)).transpose()?;
        Ok(Self {
            first: build(MatchKind::LeftmostFirst)?,
            longest,
            replaces_all: flags.contains('g'),
            repeats_nothing: rewrite.repeats_nothing,
        })
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.first.is_match(text)
    }

    pub fn has_groups(&self) -> bool {
        self.first.captures_len() > 1
    }

    /// The matches from left to right. Unlike the regex crate's, an empty one may directly follow another.
    pub fn matches(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let mut from = 0;
        std::iter::from_fn(move || {
            let mut found = (from <= text.len()).then(|| self.first.find(Input::new(text).range(from..)))??.range();
            if let Some(longest) = &self.longest {
                found.end =
                    longest.search_half(&Input::new(text).range(found.start..).anchored(Anchored::Yes))?.offset();
            }
            let step = text[found.end..].chars().next().map_or(1, char::len_utf8);
            from = found.end + if found.is_empty() { step } else { 0 };
            Some(found)
        })
    }

    /// What the groups took in one of the matches.
    pub fn groups(&self, text: &str, found: &Range<usize>) -> Result<Captures, ValueError> {
        if self.repeats_nothing {
            return Err(ValueError::new("the regular expression is ambiguous: it repeats a group that can be empty"));
        }
        let mut groups = self.first.create_captures();
        self.first.search_captures(&Input::new(text).range(found.clone()).anchored(Anchored::Yes), &mut groups);
        if groups.get_match().is_none_or(|first| first.range() != *found) {
            return Err(ValueError::new("the regular expression is ambiguous: put longer alternatives first"));
        }
        Ok(groups)
    }
}

struct Rewrite<'a> {
    source: Peekable<Chars<'a>>,
    out: String,
    ignores_case: bool,
    /// The quantifiers and alternatives, each of which can lead to matches of different lengths.
    choices: usize,
    is_lazy: bool,
    /// Where the open groups start in `out`.
    open_groups: Vec<usize>,
    /// A repeated group can match the empty text. Whether that counts as its last round differs between the two.
    repeats_nothing: bool,
}

type Rewritten<T = ()> = Result<T, &'static str>;

impl<'a> Rewrite<'a> {
    fn of(pattern: &'a str, ignores_case: bool) -> Rewritten<Self> {
        let out = if ignores_case { "(?si)" } else { "(?s)" }.into();
        let mut rewrite = Self {
            source: pattern.chars().peekable(),
            out,
            ignores_case,
            choices: 0,
            is_lazy: false,
            open_groups: Vec::new(),
            repeats_nothing: false,
        };
        let mut can_repeat = false;
        while let Some(symbol) = rewrite.source.next() {
            can_repeat = rewrite.symbol(symbol, can_repeat)?;
        }
        Ok(rewrite)
    }

    fn eat(&mut self, symbol: char) -> bool {
        self.source.next_if_eq(&symbol).is_some()
    }

    /// Rewrites what starts with `symbol`, and says whether a quantifier may follow it.
    fn symbol(&mut self, symbol: char, can_repeat: bool) -> Rewritten<bool> {
        self.open_groups.extend((symbol == '(').then_some(self.out.len()));
        match symbol {
            '{' if !self.source.peek().is_some_and(char::is_ascii_digit) => self.literal(symbol),
            '*' | '+' | '?' | '{' if !can_repeat => return Err("a quantifier has nothing to repeat"),
            '*' | '+' | '?' | '{' => return self.quantifier(symbol).and(Ok(false)),
            '\\' => return self.escape(false),
            '[' => self.bracket()?,
            '(' if self.eat('?') => {
                if !self.eat(':') {
                    return Err("look-around, named groups and inner flags are not supported");
                }
                self.out.push_str("(?:");
            }
            ')' => self.close_group(),
            '(' | '|' | '^' | '$' | '.' => self.out.push(symbol),
            _ => self.literal(symbol),
        }
        self.choices += usize::from(symbol == '|');
        Ok(!"(|^$".contains(symbol))
    }

    fn close_group(&mut self) {
        self.out.push(')');
        if let (Some(start), Some('*' | '+' | '?' | '{')) = (self.open_groups.pop(), self.source.peek()) {
            self.repeats_nothing = self.repeats_nothing
                || syntax::parse(&self.out[start..]).is_ok_and(|group| group.properties().minimum_len() == Some(0));
        }
    }

    fn literal(&mut self, letter: char) {
        self.out.push_str(&regex::escape(letter.encode_utf8(&mut [0; 4])));
    }

    fn quantifier(&mut self, symbol: char) -> Rewritten {
        self.out.push(symbol);
        if symbol == '{' {
            let bounds: String =
                std::iter::from_fn(|| self.source.next_if(|it| it.is_ascii_digit() || *it == ',')).collect();
            if !self.eat('}') || bounds.split(',').any(|bound| !bound.is_empty() && bound.parse::<u8>().is_err()) {
                return Err("a count is {m}, {m,} or {m,n}, up to 255");
            }
            self.out.extend([&bounds, "}"]);
        }
        if self.eat('?') {
            self.out.push('?');
            self.is_lazy = true;
        }
        self.choices += 1;
        Ok(())
    }

    fn escape(&mut self, in_bracket: bool) -> Rewritten<bool> {
        let letter = self.source.next().ok_or("it ends in a backslash")?;
        let class = match letter.to_ascii_lowercase() {
            'd' => "0-9",
            's' => SPACE,
            'w' => WORD,
            _ => "",
        };
        let assertion = match letter {
            'A' => r"\A",
            'Z' => r"\z",
            'y' => r"\b",
            'Y' => r"\B",
            'm' => r"\b{start}",
            'M' => r"\b{end}",
            _ => "",
        };
        match letter {
            _ if !class.is_empty() => self.out.extend([if letter.is_uppercase() { "[^" } else { "[" }, class, "]"]),
            _ if !assertion.is_empty() && !in_bracket => self.out.push_str(assertion),
            'f' | 'n' | 'r' | 't' | 'u' | 'v' => self.out.extend(['\\', letter]),
            'b' => return Err(r"\b is a backspace in PostgreSQL; a word boundary is \y"),
            _ if letter.is_alphanumeric() => return Err("it has an unknown escape, or a back reference"),
            _ => self.literal(letter),
        }
        Ok(assertion.is_empty())
    }

    fn bracket(&mut self) -> Rewritten {
        let opening = if self.eat('^') { "[^" } else { "[" };
        self.out.push_str(opening);
        let mut is_first = true;
        loop {
            match self.source.next().ok_or("a [ is not closed")? {
                ']' if !is_first => break,
                '[' if self.eat(':') => self.named_class()?,
                '[' if matches!(self.source.peek(), Some('.' | '=')) => {
                    return Err("collating elements are not supported");
                }
                '\\' => _ = self.escape(true)?,
                '-' if !is_first && self.source.peek() != Some(&']') => {
                    if self.out.ends_with([']', '-']) || self.source.peek() == Some(&'-') {
                        return Err("a - that is not in a range must come first or last");
                    }
                    self.out.push('-');
                }
                letter => self.literal(letter),
            }
            is_first = false;
        }
        self.out.push(']');
        Ok(())
    }

    fn named_class(&mut self) -> Rewritten {
        let name: String = self.source.by_ref().take_while(|letter| *letter != ']').collect();
        let class = match name.as_str() {
            "alpha:" => LETTER,
            "upper:" | "lower:" if self.ignores_case => LETTER,
            "upper:" => r"\p{Uppercase}",
            "lower:" => r"\p{Lowercase}",
            "digit:" => "0-9",
            "xdigit:" => "0-9A-Fa-f",
            "alnum:" => r"\p{Alphabetic}\p{Nd}",
            "space:" => SPACE,
            _ => return Err("the named classes are alpha, upper, lower, digit, xdigit, alnum and space"),
        };
        self.out.extend(["[", class, "]"]);
        Ok(())
    }
}
