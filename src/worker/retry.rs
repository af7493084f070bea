//! Whether to try again after an error, and when.

use std::time::Duration;

use rand::rngs::SmallRng;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Halt;
use crate::{
    api::{ErrorClass, Retry},
    connectors::{Error, RowError},
    protocol::backoff,
    record::Chunk,
};

const DEFAULT_LIMIT: u32 = 3;
const DEFAULT_BACKOFF: Duration = Duration::from_millis(200);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// With no `limit`, a lost connection is tried for this long: a database's restart outlasts three quick tries.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(150);
const MAX_OUTAGE_BACKOFF: Duration = Duration::from_secs(3);

/// The failures in a row of one piece of work.
pub struct Tries {
    retry: Retry,
    stop: CancellationToken,
    random: SmallRng,
    failures: u32,
    /// Those that belong to an outage, and so do not count against the limit.
    outage_failures: u32,
    outage_began: Option<Instant>,
}

impl Tries {
    pub fn new(retry: Retry, stop: CancellationToken, random: SmallRng) -> Self {
        Self { retry, stop, random, failures: 0, outage_failures: 0, outage_began: None }
    }

    /// Waits for the next try, or fails with `error` if there is none.
    pub async fn wait_after(&mut self, mut error: Error) -> Result<(), Halt> {
        if self.wait_if_allowed(&error).await? {
            return Ok(());
        }
        let earlier = self.failures + self.outage_failures;
        if earlier > 0 && error.class.is_some_and(|class| self.retry.covers(class)) {
            error.message = format!("{} (tried {} times)", error.message, earlier + 1);
        }
        Err(Halt::Failed(error))
    }

    /// Waits for the next try, and says whether there is one.
    pub async fn wait_if_allowed(&mut self, error: &Error) -> Result<bool, Halt> {
        let Some((class, delay)) = error.class.and_then(|class| Some((class, self.next_delay(class, Instant::now())?)))
        else {
            return Ok(false);
        };
        // Only an error about the connection is sure to hold no values that the step redacts.
        let cause = if class == ErrorClass::Connection { format!(": {error}") } else { String::new() };
        tracing::warn!("trying again in {delay:.1?} after a {class} error{cause}");
        self.stop.run_until_cancelled(tokio::time::sleep(delay)).await.map(|()| true).ok_or(Halt::Stopped)
    }

    /// Of the `rows` that have `errors`, returns those to try again, after the wait. The others' errors are `settled`.
    pub async fn sift(
        &mut self,
        rows: &Chunk,
        errors: Vec<RowError>,
        settled: &mut Vec<RowError>,
    ) -> Result<Chunk, Halt> {
        let (mut again, others): (Vec<_>, Vec<_>) =
            errors.into_iter().partition(|error| self.retry.covers(error.class));
        settled.extend(others);
        if let Some(first) = again.first()
            && !self.wait_if_allowed(&Error::new(first.class, "a record failed")).await?
        {
            settled.append(&mut again);
        }
        again.sort_by_key(|error| error.origin);
        Ok(rows.take(again.iter().filter_map(|error| rows.index_of(error.origin))))
    }

    fn next_delay(&mut self, class: ErrorClass, now: Instant) -> Option<Duration> {
        if !self.retry.covers(class) {
            return None;
        }
        let initial = self.retry.backoff.map_or(DEFAULT_BACKOFF, |backoff| backoff.0);
        // A database that is coming back says that it is unavailable.
        let is_outage =
            class == ErrorClass::Connection || class == ErrorClass::Unavailable && self.outage_began.is_some();
        let (failures, cap) = if is_outage && self.retry.limit.is_none() {
            let is_patient = now - *self.outage_began.get_or_insert(now) < OUTAGE_PATIENCE;
            is_patient.then_some((&mut self.outage_failures, MAX_OUTAGE_BACKOFF))?
        } else {
            (self.failures < self.retry.limit.unwrap_or(DEFAULT_LIMIT)).then_some((&mut self.failures, MAX_BACKOFF))?
        };
        *failures += 1;
        Some(backoff(initial, *failures, cap, &mut self.random))
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    fn delays(retry: Retry, class: ErrorClass, seed: u64) -> Vec<Duration> {
        let mut tries = Tries::new(retry, CancellationToken::new(), SmallRng::seed_from_u64(seed));
        let mut now = Instant::now();
        std::iter::from_fn(|| tries.next_delay(class, now).inspect(|delay| now += *delay)).collect()
    }

    #[test]
    fn waits_double_and_differ_between_workers() {
        let [first, second] = [1, 2].map(|seed| delays(Retry::default(), ErrorClass::Conflict, seed));
        assert_ne!(first, second);
        assert_eq!(first.len(), 3);
        for (delay, most) in first.iter().zip([200, 400, 800]) {
            assert!((most / 2..=most).contains(&delay.as_millis()), "{first:?}");
        }
    }

    #[test]
    fn a_lost_connection_is_tried_for_minutes_unless_a_limit_is_given() {
        let waited: Duration = delays(Retry::default(), ErrorClass::Connection, 1).iter().sum();
        assert!((OUTAGE_PATIENCE..OUTAGE_PATIENCE + MAX_OUTAGE_BACKOFF).contains(&waited));
        assert_eq!(delays(Retry { limit: Some(2), ..Retry::default() }, ErrorClass::Connection, 1).len(), 2);
    }

    #[test]
    fn only_the_listed_classes_are_retried() {
        let retry = Retry { errors: Some(vec![ErrorClass::Constraint]), ..Retry::default() };
        assert_eq!(delays(retry.clone(), ErrorClass::Constraint, 1).len(), 3);
        assert!(delays(retry, ErrorClass::Connection, 1).is_empty());
        assert!(delays(Retry::default(), ErrorClass::Constraint, 1).is_empty());
    }
}
