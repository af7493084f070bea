//! Text with variables in it: `${day}`, `${day:%Y%m%d}`, and `$${` for a literal `${`.

use super::ExprError;
use super::term::distinct;
use crate::record::{Timestamp, Value, ValueError};

#[derive(Debug, Clone)]
pub struct Template {
    /// Each variable, with the literal text before it.
    pub(super) parts: Vec<(String, Placeholder)>,
    pub(super) tail: String,
}

#[derive(Debug, Clone)]
pub(super) struct Placeholder {
    pub name: String,
    pub strftime: Option<String>,
}

impl Template {
    pub fn parse(text: &str) -> Result<Self, ExprError> {
        let (mut parts, mut literal, mut rest) = (Vec::new(), String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            literal.push_str(before);
            if before.ends_with('$') {
                literal.push('{');
                rest = after;
                continue;
            }
            let (inside, after) = after.split_once('}').ok_or_else(|| {
                let start = ValueError::excerpt(&rest[before.len()..]);
                ExprError::new(format!("{start} has no closing brace; for a literal ${{, write $${{"))
            })?;
            parts.push((std::mem::take(&mut literal), Placeholder::parse(inside)?));
            rest = after;
        }
        Ok(Self { parts, tail: literal + rest })
    }

    pub fn variables(&self) -> Vec<String> {
        distinct(self.parts.iter().map(|(_, placeholder)| &placeholder.name))
    }

    /// Fills in the variables, each passed through `escape`. NULL is an error: it has no place in a path or a URL.
    pub fn render<'a>(
        &self,
        lookup: impl Fn(&str) -> Option<&'a Value>,
        escape: impl Fn(&str) -> String,
    ) -> Result<String, ExprError> {
        let mut text = String::new();
        for (literal, placeholder) in &self.parts {
            text.push_str(literal);
            text.push_str(&escape(&placeholder.render(lookup(&placeholder.name))?));
        }
        Ok(text + &self.tail)
    }

    /// Fills in a message for people. It reports some other failure, so it never fails itself.
    pub fn describe<'a>(&self, lookup: impl Fn(&str) -> Option<&'a Value>) -> String {
        let parts = self.parts.iter().map(|(literal, placeholder)| match lookup(&placeholder.name) {
            Some(value) => literal.clone() + &placeholder.render(Some(value)).unwrap_or_else(|_| value.to_string()),
            None => format!("{literal}${{{}}}", placeholder.name),
        });
        parts.collect::<String>() + &self.tail
    }
}

impl Placeholder {
    fn parse(text: &str) -> Result<Self, ExprError> {
        let (name, strftime) = text.split_once(':').map_or((text, None), |(name, format)| (name, Some(format)));
        if name.is_empty() {
            return Err(ExprError::new(format!("${{{text}}} names no variable")));
        }
        if let Some(strftime) = strftime {
            // An instant has every field that a format can ask for.
            Value::TimestampTz(Timestamp(0)).format(strftime)?;
        }
        Ok(Self { name: name.into(), strftime: strftime.map(Into::into) })
    }

    pub fn render(&self, value: Option<&Value>) -> Result<String, ExprError> {
        let name = &self.name;
        match (value, &self.strftime) {
            (None, _) => Err(ExprError::unknown("variable", name, [])),
            (Some(Value::Null), _) => Err(ExprError::new(format!("${{{name}}} is NULL"))),
            (Some(value), None) => Ok(value.to_string()),
            (Some(value), Some(strftime)) => {
                value.format(strftime).map_err(|error| ExprError::new(format!("${{{name}}}: {error}")))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::Variables;
    use crate::record::Date;

    fn variables() -> Variables {
        [("day".into(), Date(30).into()), ("shop".into(), "a/b".into()), ("none".into(), Value::Null)].into()
    }

    fn render(text: &str) -> Result<String, String> {
        let variables = variables();
        let escape = |text: &str| text.replace('/', "%2F");
        let rendered = Template::parse(text).and_then(|template| template.render(|name| variables.get(name), escape));
        rendered.map_err(|error| error.to_string())
    }

    #[test]
    fn values_are_formatted_and_escaped_and_literal_text_is_not() {
        assert_eq!(render("/${shop}/${day:%Y%m%d}-${day}$${x}$").unwrap(), "/a%2Fb/19700131-1970-01-31${x}$");
        assert_eq!(Template::parse("${b}${a:%H:%M}$${c}${b}").unwrap().variables(), ["b", "a"]);
    }

    #[test]
    fn a_placeholder_that_cannot_be_filled_is_an_error() {
        for (text, reason) in [
            ("${day", "no closing brace"),
            ("${}", "names no variable"),
            ("${dy}", "unknown variable \"dy\""),
            ("${none}", "is NULL"),
            ("${shop:%Y}", "needs a date"),
            ("${day:%}", "cannot format"),
        ] {
            assert!(render(text).unwrap_err().contains(reason), "{text}");
        }
    }

    #[test]
    fn a_message_shows_whatever_there_is() {
        let variables = variables();
        let message = Template::parse("${none} ${shop:%Y} ${other}.").unwrap().describe(|name| variables.get(name));
        assert_eq!(message, "NULL a/b ${other}.");
    }
}
