//! CSV and TSV.

mod scanner;

use std::{borrow::Cow, sync::Arc};

use self::scanner::Scanner;
use super::{
    Settings,
    columns::{self, Columns, Row},
    input::Input,
    syntax::{Charset, Frame, Syntax},
};
use crate::{
    api::FileFormat,
    connectors::{Error, Result},
    record::{Schema, Type, Value},
};

const DELIMITERS: [u8; 4] = *b",;\t|";

const HEADER_ADVICE: &str = "If a title comes before the header, set `skipLines`; if there is no header, set \
                             `header: false` and list the `columns`";

pub struct Csv {
    scanner: Scanner,
    charset: Charset,
    /// Each field's column.
    places: Vec<Option<usize>>,
    header: Option<Vec<u8>>,
    null_value: Option<String>,
    has_decimal_comma: bool,
    /// A space after the delimiter belongs to it.
    is_spaced: bool,
}

impl Csv {
    /// Reads the header, if there is one.
    pub fn open(
        input: &mut Input,
        settings: &Settings,
        format: FileFormat,
        known: Option<Arc<Columns>>,
    ) -> Result<(Self, Arc<Columns>)> {
        let (spec, layout) = (&settings.spec, &settings.spec.layout);
        let has_header = layout.header != Some(false);
        let delimiter = match (layout.delimiter_byte().map_err(Error::fatal)?, announced_delimiter(input)?) {
            (Some(delimiter), _) | (_, Some(delimiter)) => delimiter,
            _ if format == FileFormat::Tsv => b'\t',
            _ => find_delimiter(input, spec.quoted, (!has_header).then_some(layout.columns.len()))?,
        };
        let (scanner, null_value) = (Scanner::new(delimiter, spec.quoted), layout.null_value.clone());
        let mut csv = Self {
            scanner,
            charset: input.charset,
            places: Vec::new(),
            header: None,
            null_value,
            has_decimal_comma: layout.decimal_separator.as_deref() == Some(","),
            is_spaced: false,
        };
        if !has_header {
            let columns = Columns::new(settings, &Schema::default()).map_err(Error::fatal)?;
            csv.places = (0..columns.len()).map(Some).collect();
            return Ok((csv, columns));
        }
        let Some(record) = input.next(None, |bytes, is_end, _| csv.scanner.scan(bytes, is_end))? else {
            let advice = "It may be truncated; if it is allowed to be empty, set `ifNone: continue`";
            return Err(Error::fatal(format!("{} is empty: it has no header. {advice}", input.path)));
        };
        let (header, line) = (record.bytes.to_vec(), record.line);
        let names = csv.texts(&header).map_err(|why| input.error_in(line, why))?;
        let found: Schema = names.iter().filter(|name| !name.is_empty()).map(|name| (name, Type::String)).collect();
        csv.is_spaced = csv.scanner.is_spaced(&header) && csv.next_is_spaced(input)?;
        let is_wider = |(other, _): &(u8, usize)| layout.delimiter.is_none() || *other == delimiter;
        let is_title = matches!(&found.columns[..], [only] if columns::find(&settings.table, &only.name).is_none())
            && layout.columns.is_empty()
            && widths(input, spec.quoted)?.1.iter().any(is_wider);
        let columns = match flaw_in_header(settings, &found, is_title) {
            Some(flaw) => Err(flaw),
            None => known.map_or_else(|| Columns::new(settings, &found), Ok),
        };
        let arranged = columns.and_then(|it| Ok((it.arrange(settings, names.iter().map(String::as_str))?, it)));
        let (places, columns) = arranged.map_err(|why| input.error_in(line, format!("{why}. {HEADER_ADVICE}")))?;
        Ok((Self { header: Some(header).filter(|_| places.len() > 1), places, ..csv }, columns))
    }

    /// The record stays unread.
    fn next_is_spaced(&mut self, input: &mut Input) -> Result<bool> {
        let start = input.place();
        let record = input.next(None, |bytes, is_end, _| self.scanner.scan(bytes, is_end))?;
        let is_spaced = record.is_some_and(|record| self.scanner.is_spaced(record.bytes));
        input.seek(start).map(|()| is_spaced)
    }

    /// The text in which the scanner's fields lie.
    #[inline]
    fn text<'a>(&mut self, record: &'a [u8]) -> Result<Cow<'a, str>, String> {
        let text = self.charset.decode(record)?;
        if let Cow::Owned(decoded) = &text {
            self.scanner.scan(decoded.as_bytes(), true)?;
        }
        match self.scanner.has_text_after_quote {
            true => Err("text follows a closing quote; a quote inside quotes must be doubled".to_owned()),
            false => Ok(text),
        }
    }

    fn texts(&mut self, record: &[u8]) -> Result<Vec<String>, String> {
        let text = self.text(record)?;
        Ok(self.scanner.fields.iter().map(|field| field.text(&text).trim().to_owned()).collect())
    }
}

fn flaw_in_header(settings: &Settings, found: &Schema, is_title: bool) -> Option<String> {
    let shown = settings.quote(&found.names().collect::<Vec<_>>().join(", "));
    let goes_straight_to_table = !settings.table.columns.is_empty()
        && settings.spec.layout.columns.is_empty()
        && settings.context.assignment.step.chunk().is_some_and(|chunk| chunk.processors.is_empty());
    if found.names().any(|name| name.contains('\0')) {
        Some("the header has NUL bytes: if the file is UTF-16, set `encoding`".to_owned())
    } else if is_title || found.columns.is_empty() {
        Some(format!(
            "{shown} looks like a title, because the next line has more fields (if it has not, set `delimiter`)"
        ))
    } else if goes_straight_to_table && found.names().all(|name| columns::find(&settings.table, name).is_none()) {
        Some(format!("the header {shown} names none of the table's columns"))
    } else {
        None
    }
}

/// Takes Excel's `sep=;` line, if there is one.
fn announced_delimiter(input: &mut Input) -> Result<Option<u8>> {
    let &[b's', b'e', b'p', b'=', delimiter @ (b',' | b';' | b'\t' | b'|'), b'\r' | b'\n', ..] = input.peek()? else {
        return Ok(None);
    };
    input.next(None, |bytes, is_end, _| Ok(super::syntax::any_line(bytes, is_end)))?;
    Ok(Some(delimiter))
}

/// The line of the next record, and how many fields it has with each delimiter that divides it. It stays unread.
fn widths(input: &mut Input, knows_quotes: bool) -> Result<(u64, Vec<(u8, usize)>)> {
    let mut scanners = DELIMITERS.map(|delimiter| Scanner::new(delimiter, knows_quotes));
    let (start, mut widths) = (input.place(), Vec::new());
    let first = input.next(None, |bytes, is_end, _| {
        let frames = scanners.each_mut().map(|scanner| scanner.scan(bytes, is_end));
        if let Some(Ok(Frame::Gap(length))) = frames.iter().find(|frame| matches!(frame, Ok(Frame::Gap(_)))) {
            return Ok(Frame::Gap(*length));
        }
        let whole = frames.iter().zip(&scanners).filter(|(frame, _)| matches!(frame, Ok(Frame::Record { .. })));
        let dividing = whole.filter(|(_, it)| it.fields.len() > 1 && !it.has_text_after_quote);
        widths = dividing.map(|(_, scanner)| (scanner.delimiter, scanner.fields.len())).collect();
        Ok(super::syntax::any_line(bytes, is_end))
    })?;
    let line = first.map_or(1, |record| record.line);
    input.seek(start)?;
    Ok((line, widths))
}

/// With no header, the first record must come out with `width` fields.
fn find_delimiter(input: &mut Input, knows_quotes: bool, width: Option<usize>) -> Result<u8> {
    let (line, mut widths) = widths(input, knows_quotes)?;
    widths.retain(|(_, found)| width.is_none_or(|width| width == *found));
    match widths[..] {
        [] => Ok(b','),
        [(only, _)] => Ok(only),
        [(first, _), (second, _), ..] => {
            let (first, second) = (char::from(first), char::from(second));
            let advice = "set `delimiter`, or `skipLines` if this is a title";
            Err(input.error_in(line, format!("both {first:?} and {second:?} could be the delimiter: {advice}")))
        }
    }
}

impl Syntax for Csv {
    fn frame(&mut self, bytes: &[u8], is_end: bool, _: &mut u32) -> Result<Frame, String> {
        self.scanner.scan(bytes, is_end)
    }

    fn decode(&mut self, record: &[u8], row: &mut Row<'_>) -> Result<(), String> {
        let record_text = self.text(record)?;
        let (found, expected) = (self.scanner.fields.len(), self.places.len());
        if found != expected {
            return Err(format!("the record has {found} fields, and should have {expected}"));
        } else if self.header.as_deref() == Some(record) {
            return Err("the header is here again".to_owned());
        }
        for (index, (field, place)) in self.scanner.fields.iter().zip(&self.places).enumerate() {
            let text = field.text(&record_text);
            let is_spaced = self.is_spaced && index > 0 && !field.is_quoted;
            let text = text.strip_prefix(' ').filter(|_| is_spaced).unwrap_or(&text);
            match place {
                _ if !field.is_quoted && (text.is_empty() || self.null_value.as_deref() == Some(text)) => {}
                Some(column) => row.parse(*column, text),
                None if row.columns.are_listed || text.trim().is_empty() => {}
                None => return Err("a field has no name in the header: list those to read in `columns`".to_owned()),
            }
        }
        Ok(())
    }

    fn states(&mut self, record: &[u8], values: &[Value]) -> bool {
        let Ok(mut texts) = self.texts(record) else { return false };
        while texts.pop_if(|text| text.is_empty()).is_some() {}
        if let [Value::String(line)] = values {
            let delimiter = char::from(self.scanner.delimiter);
            return texts.join(&delimiter.to_string()) == line.trim_end_matches(delimiter);
        }
        let agrees = |(index, value): (usize, &Value)| {
            let text = texts.get(index).map_or("", String::as_str);
            let kind = if value.kind() == Type::Long { Type::Decimal } else { value.kind() };
            let text =
                if kind == Type::Decimal && self.has_decimal_comma { text.replace(',', ".") } else { text.into() };
            value.is_null() || Value::parse(&text, kind).is_ok_and(|it| it.compare(value).is_some_and(|it| it.is_eq()))
        };
        texts.len() <= values.len() && values.iter().enumerate().all(agrees)
    }
}
