//! Files, on a volume or in S3: where they are and how their records are laid out.

use std::{fmt, ops::Range};

use encoding_rs::Encoding;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MAX_PARTITIONS, ParameterType, enabled};

/// The longest record that any reader takes, and so the end of any `range`.
const MAX_RECORD_BYTES: u32 = 8 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileLocation {
    /// A path in the pod, or `s3://BUCKET/KEY`, with `${name}` variables. To read or wait, it may be a glob.
    #[schemars(length(min = 1))]
    pub path: String,
    /// For an `s3://` path, the connection with the server's address and keys; else the `AWS_*` variables give them.
    pub connection: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FileLayout {
    /// The format; by the path's extension if not given.
    pub format: Option<FileFormat>,
    /// The columns to read or write, in order; all if not given.
    #[serde(default)]
    pub columns: Vec<FileColumn>,
    /// CSV: whether the first line names the columns; true if not given.
    pub header: Option<bool>,
    /// CSV: the character between fields. If not given, a reader takes the header's and a writer a comma.
    pub delimiter: Option<String>,
    /// Such as `EUC-KR` or `windows-1252`; UTF-8 if not given.
    pub encoding: Option<String>,
    /// CSV and fixed: expressions that give the record before all others. A reader checks it.
    pub header_record: Option<String>,
    /// CSV and fixed: expressions that give the last record, with `count(*)` and `sum()`. A reader checks it.
    pub trailer_record: Option<String>,
    /// XML: the element of each record. If not given, a reader takes the root's children and a writer `record`.
    pub record_element: Option<String>,
    /// The strftime pattern of date columns that have no `format`; `%Y-%m-%d` if not given.
    pub date_format: Option<String>,
    /// The character before a number's fraction; a point if not given.
    pub decimal_separator: Option<String>,
    /// CSV: the text that stands for NULL, such as `\N`.
    pub null_value: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FileReader {
    #[serde(flatten)]
    pub location: FileLocation,
    #[serde(flatten)]
    pub layout: FileLayout,
    /// How many lines at the top of each file to pass over.
    #[serde(default)]
    pub skip_lines: u32,
    /// The character that may stand between a number's groups of three digits.
    pub thousands_separator: Option<String>,
    /// CSV: if false, a double quote is a character like any other.
    #[serde(default = "enabled")]
    pub quoted: bool,
    /// Drops the white space around each text.
    #[serde(default)]
    pub trim: bool,
    /// A longer record fails the step; 1048576 if not given.
    #[schemars(range(min = 1, max = MAX_RECORD_BYTES))]
    pub max_record_bytes: Option<u32>,
    /// With no file, or an empty CSV, JSON or XML file, the step fails (`fail`) or has no records (`continue`).
    #[serde(default)]
    pub if_none: FailOrContinue,
    /// A restart that finds a changed file fails (`fail`), or goes on if what was read is the same (`continue`).
    #[serde(default)]
    pub if_changed: FailOrContinue,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FileWriter {
    #[serde(flatten)]
    pub location: FileLocation,
    #[serde(flatten)]
    pub layout: FileLayout,
    /// What ends each line; `lf` if not given.
    pub line_ending: Option<LineEnding>,
    /// Of the whole file, or of Parquet's pages. If not given, a path that ends in `.gz` or `.zst` says.
    pub compression: Option<Compression>,
    /// Starts the file with a UTF-8 byte order mark, by which Excel knows the encoding.
    #[serde(default)]
    pub byte_order_mark: bool,
    /// XML: the element around the records; `records` if not given.
    pub root_element: Option<String>,
    /// With a file of that name already there, the step fails (`fail`) or replaces it (`replace`).
    #[serde(default)]
    pub if_exists: IfExists,
    /// CSV: text that a spreadsheet would run is a `data` error (`fail`), gets a `'` in front (`escape`), or stays.
    #[serde(default)]
    pub formulas: Formulas,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FileColumn {
    /// The column's name in the record, and in the file if that has names.
    #[schemars(length(min = 1))]
    pub name: String,
    /// If not given, a reader takes the type from the step's table, and a writer from the record.
    #[serde(rename = "type")]
    pub kind: Option<ParameterType>,
    /// The strftime pattern of a date or a timestamp, such as `%d/%m/%Y`.
    pub format: Option<String>,
    /// Fixed: its first and last byte, counted from 1, such as `11-20`.
    pub range: Option<String>,
    /// Fixed: the side that the value keeps to; `right` for numbers and `left` for the rest if not given.
    pub align: Option<Align>,
    /// Fixed: the character that fills the range; a space if not given.
    pub pad: Option<String>,
    /// The number is written with no point, and this many of its digits are the fraction.
    #[schemars(range(min = 1, max = 18))]
    pub implied_decimals: Option<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FilesPartitioner {
    /// Splits large files, so that there are about this many partitions. If not given, each file is one.
    #[schemars(range(min = 1, max = MAX_PARTITIONS))]
    pub grid_size: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FileFormat {
    Csv,
    Tsv,
    Fixed,
    Json,
    Jsonl,
    Xml,
    Parquet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    None,
    Gzip,
    Zstd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LineEnding {
    Lf,
    Crlf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Align {
    Left,
    Right,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FailOrContinue {
    #[default]
    Fail,
    Continue,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum IfExists {
    #[default]
    Fail,
    Replace,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Formulas {
    #[default]
    Fail,
    Escape,
    Keep,
}

impl fmt::Display for FileFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Compression {
    /// What the path's last extension says, and the path without it.
    pub fn of(path: &str) -> (Self, &str) {
        match path.rsplit_once('.') {
            Some((rest, "gz" | "GZ" | "gzip")) => (Self::Gzip, rest),
            Some((rest, "zst" | "ZST" | "zstd")) => (Self::Zstd, rest),
            _ => (Self::None, path),
        }
    }
}

impl FileLayout {
    pub fn format_of(&self, path: &str) -> Result<FileFormat, String> {
        let extension = Compression::of(path).1.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
        Ok(match (self.format, extension.as_deref()) {
            (Some(format), _) => format,
            _ if self.columns.iter().any(|column| column.range.is_some()) => FileFormat::Fixed,
            (_, Some("csv")) => FileFormat::Csv,
            (_, Some("tsv" | "tab")) => FileFormat::Tsv,
            (_, Some("json")) => FileFormat::Json,
            (_, Some("jsonl" | "ndjson")) => FileFormat::Jsonl,
            (_, Some("xml")) => FileFormat::Xml,
            (_, Some("parquet")) => FileFormat::Parquet,
            _ => return Err("the extension does not tell the file's format: set `format`".to_owned()),
        })
    }

    /// The `encoding`, if there is one.
    pub fn charset(&self) -> Result<Option<&'static Encoding>, String> {
        let find = |label: &String| {
            let found = Encoding::for_label_no_replacement(label.as_bytes());
            // Its bytes mean different things after an escape sequence, so no record can be read by itself.
            found.filter(|encoding| *encoding != encoding_rs::ISO_2022_JP).ok_or_else(|| {
                format!("{label:?} is not a supported encoding, such as UTF-8, windows-1252, EUC-KR or Shift_JIS")
            })
        };
        self.encoding.as_ref().map(find).transpose()
    }

    /// The `delimiter`, if there is one. YAML leaves `\t` as two characters unless it is in double quotes.
    pub fn delimiter_byte(&self) -> Result<Option<u8>, String> {
        let byte = |text: &String| match text.as_bytes() {
            b"\\t" => Ok(b'\t'),
            [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
            _ => Err("must be one ASCII character, and not a quote or a line break".to_owned()),
        };
        self.delimiter.as_ref().map(byte).transpose()
    }
}

impl FileReader {
    /// Whether a column may get its type from a table that the step writes.
    pub fn has_untyped_columns(&self) -> bool {
        self.layout.columns.is_empty() || self.layout.columns.iter().any(|column| column.kind.is_none())
    }
}

impl FileColumn {
    /// The `range`, as offsets into a line.
    pub fn bytes(&self) -> Result<Range<usize>, String> {
        let text = self.range.as_deref().ok_or("a column of a fixed-width file needs a `range`")?;
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        match [first, last].map(|number| number.trim().parse::<u32>()) {
            [Ok(first @ 1..), Ok(last @ ..=MAX_RECORD_BYTES)] if first <= last => Ok(first as usize - 1..last as usize),
            _ => Err(format!("{text:?} is not a range of bytes such as 1-10, counted from 1")),
        }
    }
}
