//! How long each instance took, against the SLA.

use std::collections::BTreeMap;

use jiff::Timestamp;
use maud::{Markup, html};

use super::parts::{execution_link, px};
use crate::{
    api::{Duration, rough_duration},
    repository::ListedExecution,
};

const WIDTH: f64 = 1114.0;
const LEFT: f64 = 56.0;
const TOP: f64 = 18.0;
const HEIGHT: f64 = 130.0;
const WIDEST_STEP: f64 = 36.0;

/// `executions` are newest first. An instance's bar runs from its first start to its last end.
pub(super) fn draw(executions: &[ListedExecution], sla: Option<Duration>) -> Markup {
    let mut instances = BTreeMap::<i64, (&ListedExecution, f64)>::new();
    for execution in executions {
        let (last, seconds) = instances.entry(execution.instance_id).or_insert((execution, 0.0));
        *seconds = execution.start_time.duration_until(last.end_time.unwrap_or_else(Timestamp::now)).as_secs_f64();
    }
    let limit = sla.map(|sla| sla.0.as_secs_f64());
    let top = instances.values().map(|(_, seconds)| *seconds).chain(limit).fold(0.001, f64::max);
    let y = |seconds: f64| TOP + HEIGHT * (1.0 - seconds / top);
    let step = ((WIDTH - LEFT) / instances.len() as f64).min(WIDEST_STEP);
    html! {
        svg.durations viewBox={ "0 0 " (WIDTH) " " (TOP + HEIGHT + 20.0) } aria-label="Duration of each instance" {
            @for seconds in [0.0, top / 2.0, top] {
                line.grid x1=(LEFT) x2=(WIDTH) y1=(px(y(seconds))) y2=(px(y(seconds))) {}
                text x=(LEFT - 8.0) y=(px(y(seconds) + 4.0)) text-anchor="end" { (rough_duration(seconds)) }
            }
            @for (index, (last, seconds)) in instances.into_values().enumerate() {
                @let (x, height) = (LEFT + 4.0 + index as f64 * step, (y(0.0) - y(seconds)).max(2.0));
                a href=(execution_link(last)) {
                    title { (last.parameter_list()) ": " (last.phase) ", " (rough_duration(seconds)) }
                    rect class=(last.phase) x=(px(x)) y=(px(y(0.0) - height)) width=(px(step * 0.72)) height=(px(height)) rx="2" {}
                }
                @if index % 7 == 0 { text x=(px(x)) y=(TOP + HEIGHT + 16.0) { (last.start_time.strftime("%b %-d %H:%M")) } }
            }
            @if let Some((sla, limit)) = sla.zip(limit) {
                line.sla x1=(LEFT) x2=(WIDTH) y1=(px(y(limit))) y2=(px(y(limit))) {}
                text.sla x=(WIDTH) y=(px(y(limit) - 5.0)) text-anchor="end" { "SLA " (sla) }
            }
        }
    }
}
