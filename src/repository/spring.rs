//! Values as Spring Batch writes them: job keys, parameters and execution contexts.

use md5::{Digest, Md5};
use serde_json::{Value as Json, json};

use crate::{
    api::Phase,
    expr::Variables,
    plan::ResolvedParameter,
    record::{Decimal, Value},
};

/// The width of Spring Batch's text columns.
pub(super) const TEXT_LIMIT: usize = 2500;

/// JOB_KEY: with the job's name, the identity of an instance.
pub fn job_key(parameters: &[ResolvedParameter]) -> String {
    let mut identifying: Vec<_> = parameters.iter().filter(|parameter| parameter.identifying).collect();
    identifying.sort_by_key(|parameter| &parameter.name);
    let mut hash = Md5::new();
    for ResolvedParameter { name, value, .. } in identifying {
        let (class, text) = (java_class(value), java_text(value));
        hash.update(format!("JobParameter{{name='{name}', value={text}, type=class {class}, identifying=true}}"));
    }
    hex::encode(hash.finalize())
}

/// An execution's STATUS.
pub(super) fn status(phase: Phase) -> String {
    if phase == Phase::Running { "STARTED".to_owned() } else { phase.to_string().to_uppercase() }
}

/// The phase that a STATUS, or a phase's own name, stands for.
pub(super) fn phase(status: &str) -> Phase {
    let others = [Phase::Completed, Phase::Failed, Phase::Stopped, Phase::Stopping, Phase::Abandoned];
    others.into_iter().find(|phase| phase.to_string().eq_ignore_ascii_case(status)).unwrap_or(Phase::Running)
}

pub(super) fn java_class(value: &Value) -> &'static str {
    match value {
        Value::Boolean(_) => "java.lang.Boolean",
        Value::Long(_) => "java.lang.Long",
        Value::Double(_) => "java.lang.Double",
        Value::Decimal(_) => "java.math.BigDecimal",
        Value::Date(_) => "java.time.LocalDate",
        Value::Timestamp(_) => "java.time.LocalDateTime",
        Value::TimestampTz(_) => "java.time.OffsetDateTime",
        _ => "java.lang.String",
    }
}

/// The value as its Java class's `toString` gives it, but for decimals, which lose their trailing zeros so that
/// 1.5 and 1.50 name one instance.
pub(super) fn java_text(value: &Value) -> String {
    match value {
        Value::Boolean(truth) => truth.to_string(),
        Value::Decimal(decimal) => big_decimal_text(decimal.normalize()),
        Value::Double(number) if *number == 0.0 || (1e-3..1e7).contains(&number.abs()) => format!("{number:?}"),
        Value::Double(number) if number.is_finite() => {
            let text = format!("{number:E}");
            if text.contains('.') { text } else { text.replace('E', ".0E") }
        }
        Value::Timestamp(time) | Value::TimestampTz(time) => {
            let pattern = match time.0 {
                micros if micros % 60_000_000 == 0 => "%Y-%m-%dT%H:%M",
                micros if micros % 1_000_000 == 0 => "%Y-%m-%dT%H:%M:%S",
                micros if micros % 1000 == 0 => "%Y-%m-%dT%H:%M:%S%.3f",
                _ => "%Y-%m-%dT%H:%M:%S%.6f",
            };
            let zone = if matches!(value, Value::TimestampTz(_)) { "Z" } else { "" };
            Value::Timestamp(*time).format(pattern).map_or_else(|_| value.to_string(), |text| text + zone)
        }
        other => other.to_string(),
    }
}

/// Java turns to an exponent below a millionth.
fn big_decimal_text(decimal: Decimal) -> String {
    let digits = decimal.mantissa().unsigned_abs().to_string();
    let exponent = digits.len() as i32 - 1 - i32::from(decimal.scale());
    if exponent >= -6 {
        return decimal.to_string();
    }
    let (sign, point) = (if decimal.mantissa() < 0 { "-" } else { "" }, if digits.len() > 1 { "." } else { "" });
    format!("{sign}{}{point}{}E{exponent}", &digits[..1], &digits[1..])
}

/// SHORT_CONTEXT and SERIALIZED_CONTEXT, as `JacksonExecutionContextStringSerializer` reads them.
pub(super) fn context_columns(context: &Variables) -> [Value; 2] {
    let entries = context.iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| {
        let entry = match value {
            Value::Boolean(truth) => json!(truth),
            Value::Long(number) => json!([java_class(value), number]),
            Value::Double(number) if number.is_finite() => json!(number),
            Value::Decimal(_) => json!([java_class(value), value.to_string()]),
            Value::Date(_) | Value::Timestamp(_) | Value::TimestampTz(_) => {
                json!([java_class(value), java_text(value)])
            }
            other => json!(other.to_string()),
        };
        (key.clone(), entry)
    });
    let text = Json::Object(entries.collect()).to_string();
    match text.char_indices().nth(TEXT_LIMIT - 8).filter(|_| text.chars().count() > TEXT_LIMIT) {
        Some((cut, _)) => [format!("{} ...", &text[..cut]).into(), text.into()],
        None => [text.into(), Value::Null],
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Type;

    #[test]
    fn job_keys_are_those_that_spring_batch_computes() {
        let parameter = |name: &str, text, kind, identifying| ResolvedParameter {
            name: name.to_owned(),
            value: Value::parse(text, kind).unwrap(),
            identifying,
        };
        let all = [
            parameter("run.id", "42", Type::Long, true),
            parameter("file", "a.csv", Type::String, true),
            parameter("day", "2026-01-31", Type::Date, true),
            parameter("note", "ignored", Type::String, false),
        ];
        assert_eq!(job_key(&all[..1]), "8435726a676b89a619cce86155f1413a");
        assert_eq!(job_key(&all[1..2]), "b207739e603ee2d352b34f160464905f");
        assert_eq!(job_key(&all[2..]), "a7aaa1da2187784d62588afa206057a8");
        assert_eq!(job_key(&all), "0c06d44c399c085aeccbaad7fe09aca9");
    }

    #[test]
    fn a_long_context_is_cut_short_and_kept_whole_beside_that() {
        let [short, whole] = context_columns(&Variables::from([("key".to_owned(), "é".repeat(3000).into())]));
        assert_eq!(short.as_str().unwrap().chars().count(), 2496);
        assert!(whole.as_str().unwrap().ends_with("é\"}"));
    }
}
