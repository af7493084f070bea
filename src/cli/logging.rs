//! Pods log JSON lines for collectors, and commands only their warnings.

use std::{fmt, io::IsTerminal};

use serde_json::{Map, Value as Json};
use tracing::{Event, Subscriber};
use tracing_subscriber::{
    EnvFilter,
    fmt::{
        FmtContext, FormatEvent,
        format::{self, Format, JsonFields, Writer},
    },
    registry::LookupSpan,
};

pub(super) fn start(is_pod: bool) {
    let level = std::env::var("TRANCHE_LOG").unwrap_or_else(|_| if is_pod { "info" } else { "warn" }.to_owned());
    // Libraries log statements and headers at their lower levels, and those may hold secrets.
    let filter = EnvFilter::new(format!("error,tranche={level}"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    if is_pod {
        let nested = format::json().flatten_event(true).with_span_list(false).with_target(false);
        logs.json().event_format(Flat(nested)).init();
    } else {
        logs.without_time().with_target(false).with_ansi(std::io::stderr().is_terminal()).init();
    }
}

/// Lifts the span's fields to the top, so that `job` is found in one place in the operator's lines and the workers'.
struct Flat(Format<format::Json>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, JsonFields> for Flat {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, JsonFields>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut nested = String::new();
        self.0.format_event(context, Writer::new(&mut nested), event)?;
        let mut line: Map<String, Json> = serde_json::from_str(&nested).map_err(|_| fmt::Error)?;
        if let Some(Json::Object(span)) = line.remove("span") {
            line.extend(span.into_iter().filter(|(field, _)| field != "name"));
        }
        writeln!(out, "{}", Json::Object(line))
    }
}
