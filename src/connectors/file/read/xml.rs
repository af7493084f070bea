//! XML, with an element for each record. No DTD is read, so only the five predefined entities exist.
//!
//! Records are found by their markup alone, in the file's own encoding. Each is then decoded and parsed by itself.

use std::sync::LazyLock;

use encoding_rs::Encoding;
use memchr::memmem;
use quick_xml::{
    XmlVersion,
    escape::resolve_xml_entity,
    events::{BytesStart, Event},
};
use regex::bytes::Regex;

use super::{
    columns::Row,
    input::Input,
    syntax::{self, Charset, Frame, Syntax},
    text::SelfDescribing,
};
use crate::{
    api::{FailOrContinue, FileReader},
    connectors::Result,
    record::{Column, Type},
};

static DECLARED_ENCODING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)"#).expect("the pattern is a valid literal")
});

/// The state is the number of open elements, and these marks.
const DEPTH: u32 = 0xffff;
const HAS_ROOT: u32 = 1 << 16;
const HAS_CHILDREN: u32 = 1 << 17;
const HAS_RECORDS: u32 = 1 << 18;

const MAX_DEPTH: usize = 100;

pub struct Xml {
    charset: Charset,
    record_element: Option<String>,
    needs_records: bool,
}

enum Markup<'a> {
    Text,
    Start(&'a [u8]),
    Empty(&'a [u8]),
    End,
    Other,
}

impl Xml {
    pub fn open(input: &mut Input, spec: &FileReader) -> Result<Self> {
        let is_open_question = input.offset() == 0 && spec.layout.encoding.is_none();
        let declared = DECLARED_ENCODING.captures(input.peek()?).and_then(|found| Encoding::for_label(&found[1]));
        if let Some(encoding) = declared.filter(|encoding| is_open_question && encoding.is_ascii_compatible()) {
            input.charset = input.charset.unless_transcoded(encoding);
        }
        let (record_element, needs_records) =
            (spec.layout.record_element.clone(), spec.if_none == FailOrContinue::Fail);
        Ok(Self { charset: input.charset, record_element, needs_records })
    }

    fn is_record(&self, name: &[u8], depth: u32) -> bool {
        let Some(wanted) = &self.record_element else { return depth == 1 };
        let name = self.charset.decode_lossily(name);
        name == *wanted || name.split_once(':').is_some_and(|(_, local)| local == wanted)
    }

    fn end(&self, state: u32) -> Result<Frame, String> {
        match &self.record_element {
            _ if state & DEPTH > 0 || state & HAS_ROOT == 0 => {
                Err("the file ends before its root element does, so it is truncated".to_owned())
            }
            Some(name) if state & (HAS_CHILDREN | HAS_RECORDS) == HAS_CHILDREN && self.needs_records => {
                Err(format!("there is no element {name:?}: check `recordElement`, or set `ifNone: continue`"))
            }
            _ => Ok(Frame::Incomplete),
        }
    }
}

impl Syntax for Xml {
    fn frame(&mut self, bytes: &[u8], is_end: bool, state: &mut u32) -> Result<Frame, String> {
        if bytes.is_empty() {
            return self.end(*state);
        } else if let Some(gap) = syntax::white_space(bytes, is_end) {
            return Ok(gap);
        }
        let Some((found, length)) = markup(bytes)? else { return Ok(Frame::Incomplete) };
        let depth = *state & DEPTH;
        match found {
            Markup::Start(name) | Markup::Empty(name) if self.is_record(name, depth) => {
                let Some(length) = element_length(bytes)? else { return Ok(Frame::Incomplete) };
                *state |= HAS_ROOT | HAS_RECORDS;
                return Ok(Frame::Record { length, with_ending: length });
            }
            Markup::Start(_) if depth as usize == MAX_DEPTH => return Err(too_deep()),
            Markup::Start(_) | Markup::Empty(_) => {
                *state |= if depth == 0 { HAS_ROOT } else { HAS_CHILDREN };
                *state += u32::from(matches!(found, Markup::Start(_)));
            }
            Markup::Text | Markup::End if depth == 0 => return Err("this lies outside the root element".to_owned()),
            Markup::End => *state -= 1,
            Markup::Text | Markup::Other => {}
        }
        Ok(Frame::Gap(length))
    }

    fn decode(&mut self, record: &[u8], row: &mut Row<'_>) -> Result<(), String> {
        let mut index = 0;
        fields(&self.charset.decode(record)?, &mut |name, text| {
            if let (Some(column), Some(text)) = (row.column_named(name, index)?, text) {
                row.parse(column, text);
            }
            index += 1;
            Ok(())
        })
    }
}

impl SelfDescribing for Xml {
    fn describe(&mut self, record: &[u8]) -> Result<Vec<Column>, String> {
        let mut columns = Vec::new();
        let mut note = |name: &str, _: Option<&str>| {
            columns.push(Column::new(name, Type::String));
            Ok(())
        };
        fields(&self.charset.decode(record)?, &mut note)?;
        Ok(columns)
    }
}

/// What `bytes` start with, and its length, if all of it is there.
fn markup(bytes: &[u8]) -> Result<Option<(Markup<'_>, usize)>, String> {
    let until = |end: &[u8]| memmem::find(bytes, end).map(|at| (Markup::Other, at + end.len()));
    Ok(match bytes {
        [b'<', b'?', ..] => until(b"?>"),
        [b'<', b'!', b'-', ..] => until(b"-->"),
        [b'<', b'!', b'[', ..] => until(b"]]>"),
        [b'<', b'!', ..] => match until(b">") {
            Some((_, length)) if bytes[..length].contains(&b'[') => {
                return Err("the file has a DTD of its own, which may define entities, and none is expanded".to_owned());
            }
            declaration => declaration,
        },
        [b'<', b'/', ..] => memchr::memchr(b'>', bytes).map(|at| (Markup::End, at + 1)),
        [b'<', ..] => tag_length(bytes).map(|length| {
            let ends_name = |byte: &u8| byte.is_ascii_whitespace() || b"/>".contains(byte);
            let name = bytes[1..length].split(ends_name).next().unwrap_or_default();
            (if bytes[length - 2] == b'/' { Markup::Empty(name) } else { Markup::Start(name) }, length)
        }),
        _ => memchr::memchr(b'<', bytes).map(|length| (Markup::Text, length)),
    })
}

fn tag_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr::memchr3(b'>', b'"', b'\'', &bytes[at..])? + 1;
        match bytes[at - 1] {
            b'>' => return Some(at),
            quote => at += memchr::memchr(quote, &bytes[at..])? + 1,
        }
    }
}

fn element_length(bytes: &[u8]) -> Result<Option<usize>, String> {
    let (mut at, mut depth) = (0, 0);
    while let Some((found, length)) = markup(&bytes[at..])? {
        at += length;
        depth += i32::from(matches!(found, Markup::Start(_))) - i32::from(matches!(found, Markup::End));
        if depth == 0 {
            return Ok(Some(at));
        }
    }
    Ok(None)
}

fn too_deep() -> String {
    format!("elements are nested more than {MAX_DEPTH} deep")
}

type Take<'a> = dyn FnMut(&str, Option<&str>) -> Result<(), String> + 'a;

struct Open {
    /// The length of the field's name without this element.
    outer_name: usize,
    has_children: bool,
    has_attributes: bool,
    is_nil: bool,
}

/// Gives `take` each attribute, and each element that has no children. Names below the record are joined by `_`.
fn fields(record: &str, take: &mut Take<'_>) -> Result<(), String> {
    let mut reader = quick_xml::Reader::from_str(record);
    reader.config_mut().expand_empty_elements = true;
    let (mut open, mut name, mut text) = (Vec::<Open>::new(), String::new(), String::new());
    loop {
        match reader.read_event().map_err(malformed)? {
            Event::Start(_) if open.len() == MAX_DEPTH => return Err(too_deep()),
            Event::Start(element) => {
                no_text_beside_elements(&text)?;
                text.clear();
                let outer_name = name.len();
                if let Some(parent) = open.last_mut() {
                    parent.has_children = true;
                    extend_name(&mut name, element.local_name().as_ref());
                }
                open.push(Open { outer_name, ..attributes(&element, &mut name, take)? });
            }
            Event::End(end) => {
                let Some(element) = open.pop() else { continue };
                let is_wrapper = (element.has_attributes || open.is_empty()) && text.trim_ascii().is_empty();
                if element.has_children {
                    no_text_beside_elements(&text)?;
                } else if open.is_empty() && !is_wrapper {
                    take(end.local_name().as_ref(), Some(&text))?;
                } else if !is_wrapper {
                    take(&name, (!element.is_nil).then_some(&text))?;
                }
                name.truncate(element.outer_name);
                text.clear();
            }
            Event::Text(part) => text += &part.xml10_content(),
            Event::CData(part) => text += &part.xml10_content(),
            Event::GeneralRef(entity) => match entity.resolve_char_ref().map_err(malformed)? {
                Some(letter) => text.push(letter),
                None => {
                    text += resolve_xml_entity(&entity).ok_or_else(|| format!("unknown entity \"&{};\"", &*entity))?
                }
            },
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

fn attributes(element: &BytesStart<'_>, name: &mut String, take: &mut Take<'_>) -> Result<Open, String> {
    let mut open = Open { outer_name: name.len(), has_children: false, has_attributes: false, is_nil: false };
    for attribute in element.attributes() {
        let attribute = attribute.map_err(malformed)?;
        let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(malformed)?;
        match attribute.key.0 {
            "xsi:nil" => open.is_nil = matches!(&*value, "true" | "1"),
            key if key.starts_with("xmlns") || key.starts_with("xsi:") => {}
            _ => {
                open.has_attributes = true;
                extend_name(name, attribute.key.local_name().as_ref());
                take(name, Some(&value))?;
                name.truncate(open.outer_name);
            }
        }
    }
    Ok(open)
}

fn extend_name(name: &mut String, part: &str) {
    name.extend([if name.is_empty() { "" } else { "_" }, part]);
}

fn no_text_beside_elements(text: &str) -> Result<(), String> {
    text.trim_ascii().is_empty().then_some(()).ok_or_else(|| "an element has both text and elements".to_owned())
}

fn malformed(error: impl std::fmt::Display) -> String {
    format!("the record is not well-formed XML: {error}")
}
