//! An execution's attempts on one axis of time, where a slow partition sticks out.

use indicatif::HumanCount;
use jiff::Timestamp;
use maud::{Markup, html};

use super::parts::px;
use crate::{
    api::{Phase, rough_duration},
    plan::partition_name,
    repository::{Bar, Lane, StepTimeline},
};

const WIDTH: f64 = 1114.0;
const LEFT: f64 = 104.0;
const LANE: usize = 15;
const TICKS: u32 = 5;
/// A partition that takes this many times the median is called out.
const SKEW: f64 = 2.0;

#[derive(Clone, Copy)]
struct Axis {
    start: Timestamp,
    seconds: f64,
}

impl Axis {
    fn x(self, time: Timestamp) -> f64 {
        LEFT + (WIDTH - LEFT - 2.0) * self.start.duration_until(time).as_secs_f64() / self.seconds
    }

    fn span(self, class: &str, [from, to]: [Timestamp; 2], lane: usize) -> Markup {
        let (x, width) = (self.x(from), (self.x(to) - self.x(from)).max(2.0));
        html! { rect class=(class) x=(px(x)) y=(lane * LANE + 2) width=(px(width)) height=(LANE - 4) rx="2" {} }
    }
}

pub(super) fn draw(steps: &[StepTimeline]) -> Markup {
    let lanes = || steps.iter().flat_map(|step| &step.lanes);
    let start = lanes().map(|lane| lane.from).min().unwrap_or_default();
    let end = lanes().map(|lane| lane.to).max().unwrap_or_default();
    let axis = Axis { start, seconds: start.duration_until(end).as_secs_f64().max(0.001) };
    let ticks = || {
        (0..=TICKS)
            .map(|tick| f64::from(tick) / f64::from(TICKS))
            .map(|part| (part, LEFT + (WIDTH - LEFT - 2.0) * part))
    };
    html! {
        @for step in steps {
            h3 { (step.step) (summary(step)) }
            svg.timeline viewBox={ "0 0 " (WIDTH) " " (step.lanes.len() * LANE) } aria-label={ "Attempts of " (step.step) } {
                @for (_, x) in ticks() { line.grid x1=(px(x)) x2=(px(x)) y2="100%" {} }
                @for (index, lane) in step.lanes.iter().enumerate() { (self::lane(lane, index, axis)) }
            }
        }
        svg viewBox={ "0 0 " (WIDTH) " 18" } aria-hidden="true" {
            @for (part, x) in ticks() {
                text x=(px(x)) y="14" text-anchor=(if part < 1.0 { "middle" } else { "end" }) { (rough_duration(axis.seconds * part)) }
            }
        }
        p.legend {
            span.Pending { "Waiting for a worker" }
            @for phase in [Phase::Running, Phase::Completed, Phase::Failed, Phase::Stopped] { span class=(phase) { (phase) } }
        }
    }
}

fn summary(step: &StepTimeline) -> Markup {
    let is_skewed = |seconds: f64| step.median_seconds > 0.0 && seconds >= SKEW * step.median_seconds;
    html! {
        @if step.partitions > 0 {
            span.quiet {
                " · " (HumanCount(step.partitions as u64)) @if step.partitions == 1 { " partition" } @else { " partitions" }
                @if step.attempts > step.partitions { " in " (HumanCount(step.attempts as u64)) " attempts" }
                ", median " (rough_duration(step.median_seconds))
            }
        }
        @for slow in step.slowest.iter().filter(|slow| is_skewed(slow.seconds)) {
            span.badge.Stopped title={ (rough_duration(slow.seconds)) ", " (HumanCount(slow.read)) " read" } {
                (slow.name) " took " (format!("{:.1}×", slow.seconds / step.median_seconds))
            }
        }
    }
}

fn lane(lane: &Lane, index: usize, axis: Axis) -> Markup {
    let is_shared = lane.bars.iter().any(|bar| bar.partition != lane.bars[0].partition);
    html! {
        text x=(LEFT - 8.0) y=(index * LANE + 11) text-anchor="end" { (lane.label) }
        @if is_shared { (axis.span("shared", [lane.from, lane.to], index)) }
        @for bar in &lane.bars {
            g {
                title { (describe(bar)) }
                @if !is_shared { (axis.span("waiting", [bar.opened, bar.claimed], index)) }
                (axis.span(&bar.phase.to_string(), [bar.claimed, bar.closed], index))
            }
        }
    }
}

fn describe(bar: &Bar) -> String {
    let outcome = format!("{} in {}, {} read", bar.phase, rough_duration(bar.seconds()), HumanCount(bar.read));
    let message = Some(bar.message.clone()).filter(|message| !message.is_empty());
    [bar.partition.map(partition_name), Some(outcome), bar.pod.clone(), message]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n")
}
