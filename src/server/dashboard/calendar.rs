//! A year of a job's runs, a square for each day.

use jiff::{
    ToSpan,
    civil::{Date, Weekday},
};
use maud::{Markup, html};

use crate::{api::Phase, repository::CalendarDay};

const WEEKS: i64 = 52;
const CELL: i64 = 20;
const LEFT: i64 = 34;
const TOP: i64 = 18;
/// A day has the colour of the first of these that any of its instances is in.
const BY_URGENCY: [Phase; 6] =
    [Phase::Failed, Phase::Stopped, Phase::Stopping, Phase::Running, Phase::Completed, Phase::Abandoned];

/// A Monday.
pub(super) fn first_day(today: Date) -> Date {
    today.saturating_sub((WEEKS * 7 + i64::from(today.weekday().to_monday_zero_offset())).days())
}

pub(super) fn draw(days: &[CalendarDay], today: Date, job_link: &str) -> Markup {
    // East of Greenwich it may be tomorrow already.
    let tomorrow = today.saturating_add(1.day());
    let last = if days.iter().any(|day| day.date == tomorrow) { tomorrow } else { today };
    let dates = (0..).zip(first_day(today).series(1.day()).take_while(|date| *date <= last));
    html! {
        svg.calendar viewBox={ "0 0 " (LEFT + (WEEKS + 2) * CELL) " " (TOP + 7 * CELL) } aria-label="Runs by day" {
            @for (row, name) in [(0, "Mon"), (2, "Wed"), (4, "Fri")] { text y=(TOP + row * CELL + 12) { (name) } }
            @for (index, date) in dates {
                @let (x, y) = (LEFT + index / 7 * CELL, TOP + index % 7 * CELL);
                @if date.day() <= 7 && date.weekday() == Weekday::Monday { text x=(x) y="10" { (date.strftime("%b")) } }
                (square(days, date, [x, y], job_link))
            }
        }
        p.legend { @for phase in [Phase::Completed, Phase::Failed, Phase::Stopped, Phase::Running] { span class=(phase) { (phase) } } }
    }
}

fn square(days: &[CalendarDay], date: Date, [x, y]: [i64; 2], job_link: &str) -> Markup {
    let tallies: Vec<&CalendarDay> = days.iter().filter(|day| day.date == date).collect();
    let Some(phase) = BY_URGENCY.into_iter().find(|phase| tallies.iter().any(|day| day.phase == *phase)) else {
        return html! { rect.empty x=(x) y=(y) width=(CELL - 3) height=(CELL - 3) rx="3" {} };
    };
    html! {
        a href={ (job_link) "&date=" (date) } {
            title { (date) @for day in tallies { ", " (day.instances) " " (day.phase) } }
            rect class=(phase) x=(x) y=(y) width=(CELL - 3) height=(CELL - 3) rx="3" {}
            // Red and green are not enough for everyone.
            @if phase == Phase::Failed { path.mark d={ "M" (x + 5) " " (y + 5) "l7 7m0 -7l-7 7" } {} }
        }
    }
}
