//! The slots of a schedule: a cron expression, read on the clocks of one time zone.
//!
//! A fixed time of day has exactly one slot on the days when the clocks change. An interval, which has `*` or `/` in
//! its minute or hour, follows the time that really passes.

use std::time::Duration;

use croner::{
    Cron, JobType,
    parser::{CronParser, FixedTimeRule},
};
use jiff::{
    Timestamp,
    civil::DateTime,
    tz::{AmbiguousOffset, TimeZone},
};

const SECOND: Duration = Duration::from_secs(1);
const MACROS: &str = "@yearly, @annually, @monthly, @weekly, @daily, @midnight, @hourly and @every DURATION";

#[derive(Clone, Debug)]
pub struct Calendar {
    rule: Rule,
    zone: TimeZone,
}

#[derive(Clone, Debug)]
enum Rule {
    Cron(Box<Cron>),
    /// Seconds between slots. They count from 1970, so that no slot depends on when the schedule was made.
    Every(i64),
}

/// The zone with this IANA name; UTC if there is none.
pub fn time_zone(name: Option<&str>) -> Result<TimeZone, String> {
    let Some(name) = name else { return Ok(TimeZone::UTC) };
    let zone = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
    zone.ok_or_else(|| format!("unknown time zone {name:?}; expected an IANA name such as Europe/Berlin"))
}

impl Calendar {
    pub fn parse(expression: &str, zone: TimeZone) -> Result<Self, String> {
        let rule = Rule::parse(expression).map_err(|why| format!("{expression:?} is not a schedule: {why}"))?;
        let calendar = Self { rule, zone };
        match calendar.next(Timestamp::UNIX_EPOCH) {
            Some(_) => Ok(calendar),
            None => Err(format!("{expression:?} never fires: there is no such day")),
        }
    }

    /// None unless there is a valid schedule in a valid zone.
    pub fn of(schedule: Option<&str>, zone: Option<&str>) -> Option<Self> {
        Self::parse(schedule?, time_zone(zone).ok()?).ok()
    }

    pub fn zone(&self) -> &TimeZone {
        &self.zone
    }

    /// The slots after `time`, in order.
    pub fn after(&self, time: Timestamp) -> impl Iterator<Item = Timestamp> {
        std::iter::successors(self.next(time), |slot| self.next(*slot))
    }

    /// The slots at or after `time`.
    pub fn starting(&self, time: Timestamp) -> impl Iterator<Item = Timestamp> {
        self.after(time.checked_sub(Duration::from_nanos(1)).unwrap_or(time))
    }

    /// The last slot that is after `since` and not after `until`. It looks back from `until`, so a long gap is cheap.
    pub fn latest(&self, since: Timestamp, until: Timestamp) -> Option<Timestamp> {
        let mut reach = SECOND;
        loop {
            let start = until.checked_sub(reach).map_or(since, |start| start.max(since));
            let found = self.after(start).take_while(|slot| *slot <= until).last();
            if found.is_some() || start == since {
                return found;
            }
            reach *= 2;
        }
    }

    /// In RFC 3339, with the zone's offset.
    pub fn display(&self, slot: Timestamp) -> String {
        match self.zone.to_offset(slot) {
            offset if offset.is_zero() => slot.to_string(),
            offset => slot.display_with_offset(offset).to_string(),
        }
    }

    fn next(&self, time: Timestamp) -> Option<Timestamp> {
        let second = time.as_second() - i64::from(time.subsec_nanosecond() < 0);
        let time = Timestamp::from_second(second).ok()?;
        match &self.rule {
            Rule::Every(period) => Timestamp::from_second((second.div_euclid(*period) + 1) * period).ok(),
            Rule::Cron(cron) if cron.determine_job_type() == JobType::FixedTime => {
                let on_the_clock = cron.iter_after(self.zone.to_datetime(time));
                on_the_clock.map_while(|wall| self.once(wall)).find(|slot| *slot > time)
            }
            Rule::Cron(cron) => {
                let next = cron.find_next_occurrence(&time.to_zoned_datetime(self.zone.clone()), false);
                Some(next.ok()?.timestamp())
            }
        }
    }

    /// The one instant that stands for a time on the clock: the first if it comes twice, and the jump if it is lost.
    pub(super) fn instant(zone: &TimeZone, wall: DateTime) -> Option<Timestamp> {
        let candidates = zone.to_ambiguous_timestamp(wall);
        let earlier = candidates.earlier().ok()?;
        match candidates.offset() {
            AmbiguousOffset::Gap { .. } => Some(zone.following(earlier).next()?.timestamp()),
            _ => Some(earlier),
        }
    }

    /// Where the clocks jump over midnight, the slot comes just before, so that its day still has it.
    fn once(&self, wall: DateTime) -> Option<Timestamp> {
        let slot = Self::instant(&self.zone, wall)?;
        Some(if self.zone.to_datetime(slot).date() == wall.date() { slot } else { slot - SECOND })
    }
}

impl Rule {
    fn parse(expression: &str) -> Result<Self, String> {
        let parser = CronParser::builder().sloppy_ranges(true).fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let cron = match expression.split_whitespace().collect::<Vec<_>>()[..] {
            [zone, ..] if zone.contains("TZ=") => Err("give the zone in `timeZone`".to_owned()),
            ["@every", period] => return Self::every(period.parse()?),
            [name] if name.starts_with('@') => parser.parse(name).map_err(|_| format!("the macros are {MACROS}")),
            ref fields @ [_, _, _, _, _] => {
                let fields: Vec<String> = fields.iter().map(|field| as_cron_job_reads(field)).collect();
                parser.parse(&fields.join(" ")).map_err(|error| error.to_string())
            }
            _ => Err("it needs five fields: minute, hour, day of the month, month and day of the week".to_owned()),
        };
        Ok(Self::Cron(Box::new(cron?)))
    }

    fn every(period: super::Duration) -> Result<Self, String> {
        match (i64::try_from(period.0.as_secs()), period.0.subsec_nanos()) {
            (Ok(seconds @ 1..), 0) => Ok(Self::Every(seconds)),
            _ => Err("the period must be whole seconds, and at least one".to_owned()),
        }
    }
}

/// CronJob takes `?` for `*` in any field, and a day field with `*` or `*/1` in it for one that sets no condition.
fn as_cron_job_reads(field: &str) -> String {
    let field = field.replace('?', "*");
    if field.split(',').any(|part| matches!(part, "*" | "*/1")) { "*".to_owned() } else { field }
}
