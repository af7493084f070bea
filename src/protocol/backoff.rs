//! How long to wait before trying again.

use std::time::Duration;

use rand::{Rng, RngExt};

/// The wait after `failures` in a row: `initial`, doubled for each but the first, and then less by up to a half so
/// that workers which failed together do not return together.
pub fn backoff(initial: Duration, failures: u32, cap: Duration, random: &mut dyn Rng) -> Duration {
    let doubled = initial.saturating_mul(1 << failures.saturating_sub(1).min(30));
    doubled.min(cap.max(initial)).mul_f64(random.random_range(0.5..=1.0))
}
