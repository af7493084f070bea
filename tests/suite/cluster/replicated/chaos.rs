//! One copy into a table with no unique key, under every kind of fault in a seeded order.
//!
//! `TRANCHE_CHAOS_ROWS`, `TRANCHE_CHAOS_FAULTS` and `TRANCHE_CHAOS_SEED` choose a longer run, or another one.

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::cluster::partition_of;
use crate::support::cluster::{PacedCopy, SYSTEM, Setup, Tenant, container, is_live, kubectl, name, signal, text};
use crate::support::{Cut, Kind, Proxy, Server, setting, wait_for, wait_until};

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Freeze,
    DeletePod,
    ForceDeletePod,
    Evict,
    DeleteJob,
    KillOperator,
    ChangeLeader,
    RestartDatabase,
    CutCommit,
}

const FAULTS: [Fault; 10] = {
    use Fault::*;
    [Kill, Freeze, DeletePod, ForceDeletePod, Evict, DeleteJob, KillOperator, ChangeLeader, RestartDatabase, CutCommit]
};

/// The copy has this many chunks for each fault, and these are the seconds that a chunk's transaction stays open.
const CHUNKS_PER_FAULT: i64 = 400;
const HURRIED: f64 = 0.005;
const LINGERING: f64 = 0.4;

#[test]
fn no_row_is_lost_or_doubled_whatever_is_killed() {
    let Some(tenant) = Tenant::alone_with(Setup::Replicated) else { return };
    let (rows, faults) = (setting("TRANCHE_CHAOS_ROWS", 40_000) as i64, setting("TRANCHE_CHAOS_FAULTS", 10) as usize);
    assert!(faults >= FAULTS.len(), "every kind of fault must happen");
    let server = Server::start(Kind::Postgres).unwrap();
    let database = server.database();
    let proxy = Proxy::to(&database);
    tenant.set_shop_url(&proxy.url);

    let chunk_size = (rows / (faults as i64 * CHUNKS_PER_FAULT)).max(1);
    let mut copy = PacedCopy::in_database(&tenant, &database, rows, chunk_size);
    copy.step()["partition"] = json!({"range": {"column": "id", "gridSize": 8}, "parallelism": 4});
    copy.step()["attempts"] = json!({"limit": 1000, "backoff": "100ms"});
    copy.start();

    let mut chaos = Chaos {
        tenant: &tenant,
        server: &server,
        proxy: &proxy,
        random: StdRng::seed_from_u64(setting("TRANCHE_CHAOS_SEED", 1)),
    };
    let mut schedule: Vec<Fault> = FAULTS.into_iter().cycle().take(faults).collect();
    schedule.shuffle(&mut chaos.random);
    for (done, fault) in schedule.into_iter().enumerate() {
        // The copy hurries to each fault's place and then lingers, so that the faults strike all parts of it.
        copy.set_pace(HURRIED);
        wait_until("the next fault's place", || copy.written() >= rows * 3 / 4 * done as i64 / faults as i64);
        copy.set_pace(LINGERING);
        wait_until(&format!("{fault:?} to strike"), || chaos.strike(fault));
        database.disconnect();
        println!("{fault:?} at {} rows", copy.written());
        copy.advances();
    }

    let status = copy.finishes_exactly_once();
    tenant.assert_recorded(tenant.operator().repository(), "copy", &status);
    tenant.operator().wait_until_ready();
}

struct Chaos<'a> {
    tenant: &'a Tenant,
    server: &'a Server,
    proxy: &'a Proxy,
    random: StdRng,
}

impl Chaos<'_> {
    /// False if the fault missed, because its victim had just ended.
    fn strike(&mut self, fault: Fault) -> bool {
        let (tenant, operator) = (self.tenant, self.tenant.operator());
        let delete = |what: String| tenant.try_kubectl(&format!("delete --wait=false {what}")).code == Some(0);
        match fault {
            Fault::Kill => signal(&self.victim(), "KILL"),
            Fault::Freeze => self.freeze(),
            Fault::DeletePod => delete(format!("pod {}", name(&self.victim()))),
            Fault::ForceDeletePod => delete(format!("pod {} --force --grace-period=0", name(&self.victim()))),
            Fault::Evict => tenant.evict(&self.victim()),
            Fault::DeleteJob => {
                delete(format!("job {}", text(&self.victim()["metadata"]["ownerReferences"][0]["name"])))
            }
            Fault::KillOperator => self.kill_operator(),
            Fault::ChangeLeader => {
                let leader = operator.leader();
                kubectl(&format!("-n {SYSTEM} delete pod {} --wait=false", name(&leader)));
                name(&operator.leader()) != name(&leader)
            }
            Fault::RestartDatabase => {
                self.victim();
                self.server.crash();
                self.server.recover();
                true
            }
            Fault::CutCommit => {
                let before = self.proxy.cuts();
                for cut in [Cut::BeforeServer, Cut::AfterServer, Cut::InFlight] {
                    self.proxy.cut_commit(self.random.random_range(4..8), cut);
                }
                wait_until("the cuts", || self.proxy.cuts() == before + 3);
                true
            }
        }
    }

    /// The pods whose attempts have committed something: a fault that hits one of them hits work under way.
    fn writers(&self) -> Vec<Value> {
        let history = self.tenant.history("copy");
        let writing = format!("SELECT s.STEP_NAME FROM {history} AND s.STATUS = 'STARTED' AND s.WRITE_COUNT > 0");
        let writing = self.tenant.operator().repository().lines(&writing);
        let pods = self.tenant.live_pods().into_iter();
        pods.filter(|pod| writing.contains(&format!("copy:{}", partition_of(pod)))).collect()
    }

    fn victim(&mut self) -> Value {
        wait_for("a worker that is writing", || self.writers().choose(&mut self.random).cloned())
    }

    /// Thaws the worker only once its successor is writing, which is when it could do the most harm.
    fn freeze(&mut self) -> bool {
        let frozen = self.victim();
        if !signal(&frozen, "STOP") {
            return false;
        }
        let succeeds = |pod: &Value| partition_of(pod) == partition_of(&frozen) && name(pod) != name(&frozen);
        wait_until("the frozen worker's successor", || self.writers().iter().any(succeeds));
        signal(&frozen, "CONT")
    }

    /// Kills every replica. The next fault does not wait for them to come back.
    fn kill_operator(&self) -> bool {
        let operator = self.tenant.operator();
        operator.wait_until_ready();
        let killed: Vec<Value> =
            operator.pods().into_iter().filter(|pod| is_live(pod) && signal(pod, "KILL")).collect();
        wait_until("the kubelet to see the deaths", || {
            let id = |pod: &Value| container(pod)["containerID"].clone();
            !operator.pods().iter().any(|pod| is_live(pod) && killed.iter().any(|dead| id(dead) == id(pod)))
        });
        !killed.is_empty()
    }
}
