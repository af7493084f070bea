//! `tranche schedule`, and the times that users give on the command line.

use std::{io::Write, path::PathBuf, process::ExitCode, str::FromStr};

use jiff::{
    Timestamp,
    civil::{Date, DateTime, Time},
    tz::TimeZone,
};

use super::{invalid, manifests};

#[derive(clap::Args)]
pub(super) struct Schedule {
    /// The manifest. If it has several schedules, the last is shown
    file: PathBuf,
    /// Show the slots after this time, or from this day on [default: now]
    #[arg(long, value_name = "TIME")]
    from: Option<Moment>,
    /// How many slots to show
    #[arg(long, value_name = "N", default_value_t = 10)]
    count: usize,
}

impl Schedule {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let jobs = match manifests::load(&self.file) {
            Ok(jobs) => jobs,
            Err(mistakes) => return Ok(manifests::report(&self.file, &mistakes)),
        };
        let Some(calendar) = jobs.iter().rev().find_map(|loaded| loaded.job.spec.calendar()) else {
            return Ok(invalid(format!("no BatchJob in {} has a `schedule`", self.file.display())));
        };
        let from = self.from.unwrap_or(Moment::Exact(Timestamp::now()));
        let start = from.first(calendar.zone())?;
        let slots = calendar.starting(start).filter(|slot| *slot > start || matches!(from, Moment::Day(_)));
        let mut output = std::io::stdout().lock();
        // A reader such as `head` may have had enough.
        let _ = slots.take(self.count).try_for_each(|slot| writeln!(output, "{}", calendar.display(slot)));
        Ok(ExitCode::SUCCESS)
    }
}

/// A time in RFC 3339, or a day or time on the clocks of the job's own zone.
#[derive(Clone, Copy)]
pub(super) enum Moment {
    Exact(Timestamp),
    Local(DateTime),
    Day(Date),
}

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let local = || if text.contains(':') { text.parse().map(Self::Local) } else { text.parse().map(Self::Day) };
        let moment = text.parse().map(Self::Exact).or_else(|_| local());
        moment.map_err(|_| "expected a day or time such as 2026-01-31, 2026-01-31T02:00 or 2026-01-31T02:00:00Z")
    }
}

impl Moment {
    pub fn first(self, zone: &TimeZone) -> Result<Timestamp, jiff::Error> {
        match self {
            Self::Exact(time) => Ok(time),
            Self::Local(time) => zone.to_timestamp(time),
            Self::Day(day) => zone.to_timestamp(day.to_datetime(Time::MIN)),
        }
    }

    pub fn last(self, zone: &TimeZone) -> Result<Timestamp, jiff::Error> {
        match self {
            Self::Day(day) => Self::Day(day.tomorrow()?).first(zone)?.checked_sub(std::time::Duration::from_secs(1)),
            _ => self.first(zone),
        }
    }
}
