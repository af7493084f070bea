//! The records of a text file, in any format.

use std::{collections::HashMap, sync::Arc};

use super::{
    Draft, Place, Records, Settings,
    columns::{self, Columns, Row},
    csv::Csv,
    fixed::Fixed,
    input::Input,
    json::Json,
    syntax::{self, Syntax},
    xml::Xml,
};
use crate::{
    api::{FailOrContinue, FileFormat},
    connectors::{
        Error, Malformed, Result,
        file::{
            store::Entry,
            totals::{Controls, Totals},
        },
    },
    record::{Column, Schema, Type, Value, ValueError},
};

/// How much of a JSON or XML file is looked at to find its columns.
const SAMPLE_RECORDS: usize = 1000;
const SAMPLE_BYTES: u64 = 4 << 20;

/// A format whose records name their fields.
pub trait SelfDescribing: Syntax {
    /// The names and types in the record that was framed last.
    fn describe(&mut self, record: &[u8]) -> Result<Vec<Column>, String>;
}

type Opened = (Box<dyn Syntax>, Option<Arc<Columns>>);

pub struct TextFile {
    settings: Arc<Settings>,
    input: Input,
    syntax: Box<dyn Syntax>,
    columns: Option<Arc<Columns>>,
    /// Where the `headerRecord` would be.
    top: Place,
    /// An empty file that is allowed to be, and so has no header or trailer either.
    is_void: bool,
}

impl TextFile {
    pub fn open(
        settings: &Arc<Settings>,
        file: &Entry,
        format: FileFormat,
        known: Option<Arc<Columns>>,
    ) -> Result<Self> {
        let spec = &settings.spec;
        let mut input = Input::open(settings.store.open(file)?, &file.path, spec)?;
        let is_empty = input.peek()?.is_empty();
        if is_empty {
            tracing::warn!("{} is empty", file.path);
        }
        let is_void = is_empty && spec.if_none == FailOrContinue::Continue;
        for _ in 0..spec.skip_lines {
            if input.next(None, |bytes, is_end, _| Ok(syntax::any_line(bytes, is_end)))?.is_none() {
                break;
            }
        }
        let top = input.place();
        if spec.layout.header_record.is_some() {
            input.next(None, |bytes, is_end, _| Ok(syntax::line(bytes, is_end)))?;
        }
        let (syntax, columns): Opened = match format {
            _ if is_void => (Box::new(Json::new(input.charset, false)), None),
            FileFormat::Fixed => {
                let columns = Columns::new(settings, &Schema::default()).map_err(Error::fatal)?;
                (Box::new(Fixed::new(&spec.layout, &columns, input.charset).map_err(Error::fatal)?), Some(columns))
            }
            FileFormat::Json | FileFormat::Jsonl => {
                sampled(Json::new(input.charset, format == FileFormat::Json), &mut input, settings, known)?
            }
            FileFormat::Xml => sampled(Xml::open(&mut input, spec)?, &mut input, settings, known)?,
            _ => {
                let (csv, columns) = Csv::open(&mut input, settings, format, known)?;
                (Box::new(csv), Some(columns))
            }
        };
        Ok(Self { settings: settings.clone(), input, syntax, columns, top, is_void })
    }

    /// Passes over a record, and says whether one started before `end`.
    fn pass_one(&mut self, end: Option<u64>) -> Result<bool> {
        Ok(self.input.next(end, |bytes, is_end, state| self.syntax.frame(bytes, is_end, state))?.is_some())
    }

    /// The totals from here on, and the offset of the last record, which is left out of them if it is a trailer.
    fn add_up(&mut self, controls: &Controls, columns: &Columns) -> Result<(Totals, Option<Place>)> {
        let summands = controls.summands(&columns.schema, &self.settings.context.assignment.variables)?;
        let (mut totals, mut before_last, mut last) = (Totals::default(), Totals::default(), None);
        let (mut values, mut terms) = (vec![Value::Null; columns.len()], Vec::new());
        while let Some(record) =
            self.input.next(None, |bytes, is_end, state| self.syntax.frame(bytes, is_end, state))?
        {
            last = Some(Place { offset: record.offset, lines: record.line - 1, ..Place::default() });
            values.fill(Value::Null);
            terms.clear();
            // A bad record still counts, and so do its good fields. It is reported when it is read.
            if summands.len() > 0 {
                let _ = self.syntax.decode(record.bytes, &mut Row::new(columns, &mut values));
                let _ = summands.evaluate(&values, &mut terms);
            }
            terms.resize(summands.len(), 0.into());
            before_last.clone_from(&totals);
            totals.add(&terms)?;
        }
        Ok((if self.settings.spec.layout.trailer_record.is_some() { before_last } else { totals }, last))
    }

    /// Fails unless the record at `place` has these values.
    fn expect(&mut self, place: Option<Place>, values: &[Value], setting: &str) -> Result<()> {
        let charset = self.input.charset;
        let redacts = self.settings.context.redacts();
        let (mut line, mut found) = (1, "nothing".to_owned());
        if let Some(place) = place {
            self.input.seek(place)?;
            if let Some(record) =
                self.input.next(None, |bytes, is_end, state| self.syntax.frame(bytes, is_end, state))?
            {
                if self.syntax.states(record.bytes, values) {
                    return Ok(());
                }
                // In a file that was cut, this is a record with data.
                let shown = ValueError::excerpt(&charset.decode_lossily(record.bytes));
                (line, found) = (record.line, if redacts { "another record".to_owned() } else { shown });
            }
        }
        let expected = values.iter().map(Value::to_string).collect::<Vec<_>>().join(", ");
        let why = "so it is truncated, has a bad record, or is another file";
        Err(self.input.error_in(line, format!("`{setting}` gives {expected:?}, but the file has {found}, {why}")))
    }
}

/// Takes the columns from the first records, and goes back.
fn sampled(
    mut syntax: impl SelfDescribing + 'static,
    input: &mut Input,
    settings: &Settings,
    known: Option<Arc<Columns>>,
) -> Result<Opened> {
    let (start, mut found, mut places) = (input.place(), Schema::default(), HashMap::new());
    let mut first_error = None;
    for _ in 0..SAMPLE_RECORDS {
        let end = (!found.columns.is_empty()).then_some(start.offset + SAMPLE_BYTES);
        let Some(record) = input.next(end, |bytes, is_end, state| syntax.frame(bytes, is_end, state))? else { break };
        let fields = syntax.describe(record.bytes);
        first_error.get_or_insert((record.line, fields.clone().err().unwrap_or("it has no fields".to_owned())));
        for field in fields.unwrap_or_default() {
            let place = *places.entry(field.name.clone()).or_insert(found.columns.len());
            match found.columns.get_mut(place) {
                Some(column) => column.kind = common_type(column.kind, field.kind),
                None => found.columns.push(field),
            }
        }
    }
    input.seek(start)?;
    let listed = &settings.spec.layout.columns;
    let columns = match (known, first_error) {
        (_, Some((line, why))) if found.columns.is_empty() && listed.is_empty() => {
            return Err(input.error_in(line, format!("no record tells the columns; of the first, {why}")));
        }
        (Some(known), _) => Some(known),
        (None, None) if listed.is_empty() => None,
        (None, _) => Some(Columns::new(settings, &found).map_err(|why| input.error(why))?),
    };
    let absent: Vec<_> = listed.iter().filter(|it| columns::find(&found, &it.name).is_none()).collect();
    match absent.first().filter(|_| !found.columns.is_empty()) {
        Some(_) if absent.len() == listed.len() => {
            let names = ValueError::excerpt(&found.names().collect::<Vec<_>>().join(", "));
            return Err(input.error(format!("the records have none of the `columns`; their fields are {names}")));
        }
        Some(column) => tracing::warn!("{}: the first records have no field {:?}", input.path, column.name),
        None => {}
    }
    Ok((Box::new(syntax), columns))
}

fn common_type(left: Type, right: Type) -> Type {
    match (left, right) {
        (Type::Null, kind) | (kind, Type::Null) => kind,
        _ if left == right => left,
        (Type::Long | Type::Decimal, Type::Long | Type::Decimal) => Type::Decimal,
        (Type::Json, _) | (_, Type::Json) => Type::Json,
        _ => Type::String,
    }
}

impl Records for TextFile {
    fn columns(&self) -> Option<Arc<Columns>> {
        self.columns.clone()
    }

    fn unit(&self) -> &'static str {
        "line"
    }

    fn place(&mut self) -> Place {
        self.input.place()
    }

    fn seek(&mut self, place: Place) -> Result<()> {
        self.input.seek(place)
    }

    fn retrace(&mut self, place: Place) -> Result<bool> {
        while self.pass_one(Some(place.offset))? {}
        Ok(self.place() == place)
    }

    fn verify(&mut self) -> Result<Option<u64>> {
        let settings = self.settings.clone();
        let layout = &settings.spec.layout;
        let has_controls = !self.is_void && (layout.header_record.is_some() || layout.trailer_record.is_some());
        let Some(columns) = self.columns.clone().filter(|_| has_controls) else { return Ok(None) };
        let (controls, start) = (Controls::of(layout)?, self.place());
        let (totals, last) = self.add_up(&controls, &columns)?;
        let expected = controls.records(&totals, &settings.context.assignment.variables)?;
        if let Some(values) = &expected.header {
            self.expect(Some(self.top), values, "headerRecord")?;
        }
        if let Some(values) = &expected.trailer {
            self.expect(last, values, "trailerRecord")?;
        }
        self.seek(start)?;
        Ok(expected.trailer.and(last).map(|trailer| trailer.offset))
    }

    /// Only a reading from the start can tell a line break in quotes from one between records.
    fn cuts(&mut self, parts: u64, end: Option<u64>) -> Result<Vec<Place>> {
        let (start, mut cuts) = (self.input.offset(), Vec::new());
        if !self.input.can_seek {
            return Ok(cuts);
        }
        let last = end.unwrap_or(self.input.size());
        let part_of = |offset: u64| u128::from(offset - start) * u128::from(parts) / u128::from(last - start).max(1);
        let mut part = 0;
        while self.pass_one(end)? {
            let offset = self.input.offset();
            if offset < last && part_of(offset) > part {
                part = part_of(offset);
                cuts.push(self.place());
            }
        }
        Ok(cuts)
    }

    fn fill(&mut self, page: &mut Draft, end: Option<u64>) -> Result<bool> {
        let Some(columns) = self.columns.as_deref() else { return Ok(true) };
        let (charset, width) = (self.input.charset, columns.len());
        while page.room() > 0 {
            let Some(record) = self.input.next(end, |bytes, is_end, state| self.syntax.frame(bytes, is_end, state))?
            else {
                return Ok(true);
            };
            let pushed = page.rows.push_with(page.numbers.len() as u32, |values| {
                let start = values.len();
                values.resize_with(start + width, Value::default);
                let mut row = Row::new(columns, &mut values[start..]);
                self.syntax.decode(record.bytes, &mut row).and_then(|()| row.finish())
            });
            page.bytes += record.bytes.len() + width * size_of::<Value>();
            match pushed {
                Ok(()) => page.numbers.push(record.line),
                Err(message) => {
                    let (raw, line) = (charset.decode_lossily(record.bytes), record.line);
                    page.malformed.push(Malformed { source: format!("{} line {line}", self.input.path), raw, message });
                }
            }
        }
        Ok(false)
    }
}
