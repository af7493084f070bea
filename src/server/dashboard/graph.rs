//! The steps as a graph, from left to right.

use indicatif::HumanCount;
use maud::{Markup, html};

use crate::{
    api::{RequiredOutcome, StepPhase, StepStatus, abridge},
    repository::GraphStep,
};

const WIDTH: usize = 216;
const HEIGHT: usize = 70;
const COLUMN: usize = WIDTH + 56;
const ROW: usize = HEIGHT + 18;
const NAME_LIMIT: usize = 24;

pub(super) fn draw(steps: &[GraphStep], statuses: &[StepStatus]) -> Markup {
    let places = places(steps);
    let place_of = |name: &String| Some(places[steps.iter().position(|step| step.name == *name)?]);
    let [width, height] = [0, 1].map(|axis| places.iter().map(|place| place[axis]).max().unwrap_or_default() + 2);
    html! {
        div.scrolls { svg.graph width=(width + WIDTH) height=(height + HEIGHT) aria-label="Steps" {
            @for (step, to) in steps.iter().zip(&places) {
                @for from in step.after.iter().filter_map(place_of) { (edge(from, *to, step.outcome)) }
            }
            @for (step, place) in steps.iter().zip(&places) {
                (node(step, statuses.iter().find(|status| status.name == step.name), *place))
            }
        } }
    }
}

/// Each step is one column after the last of those that it waits for, and no higher than the first of them.
fn places(steps: &[GraphStep]) -> Vec<[usize; 2]> {
    let index_of = |name: &String| steps.iter().position(|step| step.name == *name);
    let before: Vec<Vec<usize>> = steps.iter().map(|step| step.after.iter().filter_map(index_of).collect()).collect();
    let mut cells: Vec<Option<[usize; 2]>> = vec![None; steps.len()];
    // `after` may name a step that is later in the list.
    while let Some(next) = (0..steps.len())
        .find(|index| cells[*index].is_none() && before[*index].iter().all(|earlier| cells[*earlier].is_some()))
    {
        let earlier = || before[next].iter().filter_map(|index| cells[*index]);
        let column = earlier().map(|[column, _]| column + 1).max().unwrap_or_default();
        let highest = earlier().map(|[_, row]| row).min().unwrap_or_default();
        cells[next] =
            (highest..=highest + steps.len()).map(|row| [column, row]).find(|cell| !cells.contains(&Some(*cell)));
    }
    cells.into_iter().map(Option::unwrap_or_default).map(|[column, row]| [1 + column * COLUMN, 1 + row * ROW]).collect()
}

fn edge([from_x, from_y]: [usize; 2], [x, to_y]: [usize; 2], outcome: RequiredOutcome) -> Markup {
    let (start, [from_y, y]) = (from_x + WIDTH, [from_y, to_y].map(|top| top + HEIGHT / 2));
    let (bend, tip) = (start + (COLUMN - WIDTH) / 2, start + COLUMN - WIDTH - 8);
    html! {
        path.edge.conditional[outcome != RequiredOutcome::Success]
            d=(format!("M{start} {from_y}C{bend} {from_y} {bend} {y} {tip} {y}H{}", x - 2)) {}
        path.edge d=(format!("M{} {}l5 4l-5 4", x - 7, y - 4)) {}
    }
}

fn node(step: &GraphStep, status: Option<&StepStatus>, [x, y]: [usize; 2]) -> Markup {
    let phase = status.map_or(StepPhase::Pending, |status| status.phase);
    html! {
        g class={ "node " (phase) } transform={ "translate(" (x) " " (y) ")" } {
            title { (step.name) }
            rect.box width=(WIDTH) height=(HEIGHT) rx="8" {}
            text.name x="14" y="22" { (abridge(&step.name, NAME_LIMIT)) }
            text.phase x="14" y="40" {
                (phase)
                @if let Some(partitions) = status.and_then(|status| status.partitions) {
                    tspan { " · " (HumanCount(partitions.completed.into())) "/" (HumanCount(partitions.total.into())) }
                }
                @match step.outcome {
                    RequiredOutcome::Success => {},
                    RequiredOutcome::Failure => tspan { " · on failure" },
                    RequiredOutcome::Always => tspan { " · always" },
                }
            }
            @if let Some(status) = status.filter(|status| status.read + status.written + status.skipped > 0) {
                text x="14" y="57" {
                    (HumanCount(status.written)) " written"
                    @if status.skipped > 0 { ", " (HumanCount(status.skipped)) " skipped" }
                }
            }
        }
    }
}
