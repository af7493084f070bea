//! A progress bar for each running step. Nothing is drawn unless standard error is a terminal.

use std::{collections::BTreeMap, time::Duration};

use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressStyle};

use crate::api::{BatchJobStatus, StepPhase, StepStatus, rough_duration};

const MEASURED: &str = "{spinner:.green} {prefix:.bold} [{bar:24.cyan/blue}] {wide_msg} {elapsed:.dim}";
const OPEN_ENDED: &str = "{spinner:.green} {prefix:.bold} {wide_msg} {elapsed:.dim}";
const TICK: Duration = Duration::from_millis(200);

pub(super) struct Progress {
    display: MultiProgress,
    /// With how each step stood when its bar appeared, which the rate and the estimate leave out.
    bars: BTreeMap<String, (ProgressBar, StepStatus)>,
    expected: BTreeMap<String, u64>,
}

impl Progress {
    pub fn new() -> Self {
        Self { display: MultiProgress::new(), bars: BTreeMap::new(), expected: BTreeMap::new() }
    }

    /// How many records each step is likely to read.
    pub fn expect(&mut self, volumes: BTreeMap<String, u64>) {
        self.expected = volumes;
    }

    /// Gives the bars' text too, for where they are not drawn.
    pub fn show(&mut self, status: &BatchJobStatus) -> Vec<String> {
        let mut lines = Vec::new();
        for step in &status.steps {
            if step.phase != StepPhase::Running {
                self.bars.remove(&step.name).inspect(|(bar, _)| bar.finish_and_clear());
                continue;
            }
            let (bar, first) = self.bars.entry(step.name.clone()).or_insert_with(|| {
                let bar = self.display.add(ProgressBar::no_length().with_prefix(step.name.clone()));
                bar.enable_steady_tick(TICK);
                (bar, step.clone())
            });
            let measure = Measure::of(first, step, self.expected.get(&step.name).copied());
            if let Ok(style) = ProgressStyle::with_template(if measure.is_some() { MEASURED } else { OPEN_ENDED }) {
                bar.set_style(style.progress_chars("=> "));
            }
            if let Some(Measure { done, total, .. }) = measure {
                bar.set_length(total);
                bar.set_position(done);
            }
            let text = describe(first, step, measure, bar.elapsed().as_secs_f64().max(0.1));
            lines.push(format!("{}: {text}", step.name));
            bar.set_message(text);
        }
        lines
    }

    /// A line that stays, above the bars.
    pub fn say(&self, line: &str) {
        self.display.suspend(|| eprintln!("{line}"));
    }
}

/// How far a step is: in records while it is short of the usual number, or else in partitions.
#[derive(Clone, Copy)]
struct Measure {
    at_first: u64,
    done: u64,
    total: u64,
}

impl Measure {
    fn of(first: &StepStatus, step: &StepStatus, expected: Option<u64>) -> Option<Self> {
        if let Some(total) = expected.filter(|total| step.read < *total) {
            return Some(Self { at_first: first.read, done: step.read, total });
        }
        let (at_first, now) = (first.partitions.unwrap_or_default().completed.into(), step.partitions?);
        Some(Self { at_first, done: now.completed.into(), total: now.total.into() })
    }

    fn seconds_left(self, elapsed: f64) -> Option<f64> {
        let gained = self.done.checked_sub(self.at_first).filter(|gained| *gained > 0)?;
        Some(elapsed * self.total.saturating_sub(self.done) as f64 / gained as f64)
    }
}

fn describe(first: &StepStatus, step: &StepStatus, measure: Option<Measure>, elapsed: f64) -> String {
    let rate = step.read.saturating_sub(first.read) as f64 / elapsed;
    let [read, written, rate] = [step.read, step.written, rate as u64].map(HumanCount);
    let partitions = step.partitions.map(|it| format!("{}/{} partitions, ", it.completed, it.total));
    let left = measure.and_then(|measure| measure.seconds_left(elapsed));
    let left = left.map(|seconds| format!(", about {} left", rough_duration(seconds.ceil())));
    format!("{}{read} read, {written} written, {rate}/s{}", partitions.unwrap_or_default(), left.unwrap_or_default())
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bars.values().for_each(|(bar, _)| bar.finish_and_clear());
    }
}
