//! Hashes, and text forms of bytes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use md5::Md5;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::convert::{Argument, Text};
use super::{Function, function};
use crate::record::{Type, Value, ValueError};

macro_rules! digest {
    ($algorithm:ty) => {
        &[overload!(|bytes: &[u8]| -> Vec<u8> { <$algorithm>::digest(bytes).to_vec() })]
    };
}

pub const FUNCTIONS: &[Function] = &[
    function(
        &["md5"],
        &[
            overload!(|text: &str| -> Text { hex::encode(Md5::digest(text)).into() }),
            overload!(|bytes: &[u8]| -> Text { hex::encode(Md5::digest(bytes)).into() }),
        ],
    ),
    function(&["sha224"], digest!(Sha224)),
    function(&["sha256"], digest!(Sha256)),
    function(&["sha384"], digest!(Sha384)),
    function(&["sha512"], digest!(Sha512)),
    function(&["encode"], &[overload!(|bytes: &[u8], format: Format| -> Text { format.encode(bytes) })]),
    function(&["decode"], &[overload!(|text: &str, format: Format| -> Vec<u8> { format.decode(text)? })]),
    function(&["convert_to"], &[overload!(|text: &str, _encoding: Utf8| -> Vec<u8> { text.into() })]),
    function(
        &["convert_from"],
        &[overload!(|bytes: &[u8], _encoding: Utf8| -> &str {
            let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
            text.ok_or_else(|| ValueError::new("the bytes are not UTF-8 text"))?
        })],
    ),
    function(&["gen_random_uuid"], &[overload!(|| -> uuid::Uuid { uuid::Uuid::new_v4() })]),
];

enum Format {
    Hex,
    Base64,
}

impl Argument<'_> for Format {
    const KIND: Type = Type::String;

    fn read(value: &Value) -> Result<Self, ValueError> {
        match <&str>::read(value)? {
            name if name.eq_ignore_ascii_case("hex") => Ok(Self::Hex),
            name if name.eq_ignore_ascii_case("base64") => Ok(Self::Base64),
            name => Err(ValueError::new(format!("the format is 'hex' or 'base64', not {}", ValueError::excerpt(name)))),
        }
    }
}

impl Format {
    fn encode(self, bytes: &[u8]) -> Text {
        /// PostgreSQL ends each full line of 76 characters, as MIME does.
        const BYTES_PER_LINE: usize = 57;
        let line = |bytes: &[u8]| BASE64.encode(bytes) + if bytes.len() == BYTES_PER_LINE { "\n" } else { "" };
        match self {
            Self::Hex => hex::encode(bytes).into(),
            Self::Base64 => bytes.chunks(BYTES_PER_LINE).map(line).collect(),
        }
    }

    fn decode(self, text: &str) -> Result<Vec<u8>, ValueError> {
        let (name, decoded) = match self {
            Self::Hex => ("hex", hex::decode(text).ok()),
            Self::Base64 => ("base64", BASE64.decode(text.replace([' ', '\t', '\r', '\n'], "")).ok()),
        };
        decoded.ok_or_else(|| ValueError::new(format!("{} is not valid {name}", ValueError::excerpt(text))))
    }
}

struct Utf8;

impl Argument<'_> for Utf8 {
    const KIND: Type = Type::String;

    fn read(value: &Value) -> Result<Self, ValueError> {
        let name = <&str>::read(value)?;
        let is_utf8 = ["utf8", "utf-8"].iter().any(|spelling| spelling.eq_ignore_ascii_case(name));
        is_utf8.then_some(Self).ok_or_else(|| ValueError::new("the only encoding is 'UTF8'"))
    }
}
