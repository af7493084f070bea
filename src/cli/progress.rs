//! A progress bar for each running step. Nothing is drawn unless standard error is a terminal.

use std::collections::BTreeMap;

use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressStyle};

use crate::api::{BatchJobStatus, StepPhase};

const PARTITIONED: &str = "{spinner:.green} {prefix:.bold} [{bar:24.cyan/blue}] {pos}/{len} {msg} {elapsed:.dim}";
const WHOLE: &str = "{spinner:.green} {prefix:.bold} {msg} {elapsed:.dim}";

pub(super) struct Progress {
    display: MultiProgress,
    /// With what each step had read when its bar appeared, which the rate leaves out.
    bars: BTreeMap<String, (ProgressBar, u64)>,
}

impl Progress {
    pub fn new() -> Self {
        Self { display: MultiProgress::new(), bars: BTreeMap::new() }
    }

    pub fn show(&mut self, status: &BatchJobStatus) {
        for step in &status.steps {
            if step.phase != StepPhase::Running {
                self.bars.remove(&step.name).inspect(|(bar, _)| bar.finish_and_clear());
                continue;
            }
            let new_bar = || (self.display.add(ProgressBar::no_length().with_prefix(step.name.clone())), step.read);
            let (bar, read_before) = self.bars.entry(step.name.clone()).or_insert_with(new_bar);
            if let Ok(style) = ProgressStyle::with_template(if step.partitions.is_some() { PARTITIONED } else { WHOLE })
            {
                bar.set_style(style.progress_chars("=> "));
            }
            if let Some(partitions) = step.partitions {
                bar.set_length(partitions.total.into());
                bar.set_position(partitions.completed.into());
            }
            let rate = step.read.saturating_sub(*read_before) as f64 / bar.elapsed().as_secs_f64().max(0.1);
            let [read, written, rate] = [step.read, step.written, rate as u64].map(HumanCount);
            bar.set_message(format!("{read} read, {written} written, {rate}/s"));
            bar.tick();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bars.values().for_each(|(bar, _)| bar.finish_and_clear());
    }
}
