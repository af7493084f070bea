//! When the planner replaces workers that crashed together.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use rand::{SeedableRng, rngs::StdRng};
use serde_json::json;
use tranche::plan::{Cause, Definition, Observed, Planner, PodState, Policy, Run, Source, Worker};

const WORKERS: usize = 8;

/// The milliseconds after which each of eight workers that crash at one moment is replaced.
fn replacement_delays(seed: u64) -> Vec<i64> {
    let spec = json!({"connections": [{"name": "db", "url": "sqlite:unused"}], "steps": [{
        "name": "work", "attempts": {"backoff": "10s"},
        "partition": {"values": (0..WORKERS).map(|key| json!({"key": key})).collect::<Vec<_>>()},
        "sql": {"connection": "db", "statements": ["SELECT :partition.key"]}}]});
    let (spec, crashed) = (serde_json::from_value(spec).unwrap(), Timestamp::UNIX_EPOCH);
    let source = Source { namespace: "default", name: "job", spec: &spec, parent: None, created: crashed, image: None };
    let definition = Definition::resolve(source).unwrap();
    let wish = super::first_wish();
    let policy = Policy { silence: Duration::from_secs(20), keep_completed: Duration::ZERO };
    let (mut run, mut random) = (Run::new(1, wish.owner.clone(), Default::default()), StdRng::seed_from_u64(seed));

    let mut planner = Planner::new(&definition, &mut run, policy, crashed, &mut random);
    planner.begin(1, Cause::First, &wish);
    let dead = Worker { state: PodState::Crashed("killed".into()), ..Worker::default() };
    let workers = planner.plan(&Observed::default()).launch.iter().map(|it| (it.worker, dead.clone())).collect();
    let mut wake = planner.plan(&Observed { workers, ..Observed::default() }).wake;
    while run.attempts.len() < WORKERS {
        wake = Planner::new(&definition, &mut run, policy, wake.unwrap(), &mut random).plan(&Observed::default()).wake;
    }
    run.attempts.iter().map(|attempt| attempt.opened.as_millisecond()).collect()
}

/// K14
#[test]
fn workers_that_crash_together_are_replaced_at_different_times() {
    let delays = replacement_delays(1);
    assert!(delays.iter().all(|delay| (5000..=10_000).contains(delay)), "{delays:?}");
    assert_eq!(BTreeSet::from_iter(&delays).len(), WORKERS, "{delays:?}");
    assert_eq!(replacement_delays(1), delays);
    assert_ne!(replacement_delays(2), delays);
}
