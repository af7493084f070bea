//! Which instance a request names, and whether an execution of it begins.

use std::sync::Arc;

use super::{Coordinator, Launcher, Snapshot};
use crate::{
    api::validate::{Mistake, Path},
    plan::{Cause, Definition, Event, Hold, Run, Source, StopReason, Wish, follows_previous},
    repository::{Result, Sequence, Unfinished, job_key},
};

/// What a BatchJob, or `tranche run`, asks for.
pub struct Request<'a> {
    pub source: Source<'a>,
    pub wish: Wish,
    /// The instance that an earlier pass found for it, in this repository.
    pub instance_id: Option<i64>,
}

pub(super) enum Admission {
    /// `refusal` is why the restart or resumption that was asked for did not begin.
    Instance {
        id: i64,
        events: Vec<Event>,
        refusal: Vec<Mistake>,
        owner_is_gone: bool,
        /// The execution that would begin but for the wish's hold.
        held: Option<Cause>,
    },
    Invalid(Vec<Mistake>),
    /// It has never run, and may not yet.
    Held(Hold),
    /// It goes on from where this running instance will end.
    Behind(i64),
}

impl Coordinator {
    pub(super) async fn admit(&self, request: &Request<'_>, launcher: &dyn Launcher) -> Result<Admission> {
        // A turn ends with nothing only when another process has changed the instance first.
        loop {
            let admission = match self.known_instance(request).await? {
                Some(id) => self.admit_to(id, request, launcher).await?,
                None => match self.identify(request.source).await? {
                    Err(mistakes) => Some(Admission::Invalid(mistakes)),
                    Ok((_, Some(id))) => self.admit_to(id, request, launcher).await?,
                    Ok(_) if request.wish.stop.is_some_and(|why| why != StopReason::Abandoned) => {
                        Some(Admission::Held(Hold::suspended()))
                    }
                    Ok((definition, None)) => self.admit_new(definition, &request.wish).await?,
                },
            };
            if let Some(admission) = admission {
                return Ok(admission);
            }
        }
    }

    async fn known_instance(&self, request: &Request<'_>) -> Result<Option<i64>> {
        // A repository that was restored from a backup may have given the remembered id to another job.
        if let Some(id) = request.instance_id
            && self.repository.run_load(id).await?.is_some()
        {
            let (stored, definition) = self.load(id).await?;
            let is_same = |wanted: Definition| {
                wanted.job_name() == definition.job_name()
                    && (!wanted.is_identified() || job_key(&wanted.parameters) == job_key(&definition.parameters))
            };
            if stored.run.owner.uid == request.wish.owner.uid || Definition::resolve(request.source).is_ok_and(is_same)
            {
                return Ok(Some(id));
            }
        }
        // The operator may have died between beginning the run and writing the status.
        self.repository.instance_find_owned(&request.wish.owner.uid).await
    }

    /// The definition that `source` resolves to, and its instance if that exists.
    pub async fn identify(
        &self,
        source: Source<'_>,
    ) -> Result<std::result::Result<(Definition, Option<i64>), Vec<Mistake>>> {
        let mut definition = match Definition::resolve(source) {
            Ok(definition) => definition,
            Err(mistakes) => return Ok(Err(mistakes)),
        };
        if !definition.is_identified() {
            let last = self.repository.instance_find_counted(&definition.job_name()).await?;
            definition.count(last.map_or(1, |last| last.counter + i64::from(last.is_over)));
        }
        let id = self.repository.instance_find(&definition).await?;
        Ok(Ok((definition, id)))
    }

    async fn admit_new(&self, definition: Definition, wish: &Wish) -> Result<Option<Admission>> {
        if wish.stop.is_some() {
            return self.create(definition, wish).await;
        }
        // An instance that goes on from the last completed one would take again what an unfinished one has committed.
        let unfinished = match follows_previous(&definition) {
            true => self.repository.instance_find_unfinished(&definition.job_name()).await?,
            false => None,
        };
        Ok(match (unfinished, &wish.hold) {
            // Refused and not held: waiting, it would keep the turn that the other's restart needs.
            (Some(Unfinished { id, is_active: false }), _) => {
                let message = format!(
                    "this job goes on from its last completed instance, so a new one would repeat what instance {id} \
                     committed before it halted; restart that one, or undo its work and abandon it"
                );
                Some(Admission::Invalid(vec![Mistake { path: Path::spec(), message }]))
            }
            (_, Some(hold)) => Some(Admission::Held(hold.clone())),
            (Some(Unfinished { id, .. }), None) => Some(Admission::Behind(id)),
            (None, None) => self.create(definition, wish).await?,
        })
    }

    async fn create(&self, definition: Definition, wish: &Wish) -> Result<Option<Admission>> {
        let previous = self.repository.context_load_previous(&definition.job_name()).await?;
        let run = Run::new(self.repository.next_id(Sequence::Instance).await?, wish.owner.clone(), previous);
        self.begin(definition, run, None, Cause::First, wish).await
    }

    async fn admit_to(&self, id: i64, request: &Request<'_>, launcher: &dyn Launcher) -> Result<Option<Admission>> {
        let (stored, frozen) = self.load(id).await?;
        let (run, wish) = (&stored.run, &request.wish);
        let owner_is_gone = run.owner.uid != wish.owner.uid && run.is_resumable() && launcher.is_gone(&run.owner).await;
        let (refusal, held) =
            match wish.cause(run, owner_is_gone).map(|cause| (cause, successor(&frozen, request.source))) {
                Some((cause, Ok(_))) if wish.hold.is_some() => (Vec::new(), Some(cause)),
                Some((cause, Ok(definition))) => {
                    return self.begin(definition, stored.run, Some(stored.revision), cause, wish).await;
                }
                Some((_, Err(mistakes))) => (mistakes, None),
                None => (Vec::new(), None),
            };
        Ok(Some(Admission::Instance { id, events: Vec::new(), refusal, owner_is_gone, held }))
    }

    async fn begin(
        &self,
        definition: Definition,
        run: Run,
        revision: Option<i64>,
        cause: Cause,
        wish: &Wish,
    ) -> Result<Option<Admission>> {
        let mistakes = self.unrunnable_steps(&definition);
        if !mistakes.is_empty() {
            return Ok(Some(Admission::Invalid(mistakes)));
        }
        let (id, execution_id) = (run.instance_id, self.repository.next_id(Sequence::Execution).await?);
        let mut lane = self.lane(id).lock().await;
        let begin = |planner: &mut crate::plan::Planner<'_>| planner.begin(execution_id, cause, wish);
        let saved = self.decide_and_save(&mut lane, Arc::new(definition), run, revision, begin).await?;
        Ok(saved.map(|((), Snapshot { events, .. })| Admission::Instance {
            id,
            events,
            refusal: Vec::new(),
            owner_is_gone: false,
            held: None,
        }))
    }
}

/// What the next execution of an instance runs: the spec as it is now, at the instance's own time.
fn successor(frozen: &Definition, source: Source<'_>) -> std::result::Result<Definition, Vec<Mistake>> {
    for source in [Source { created: frozen.time, ..source }, source] {
        let mut definition = Definition::resolve(source)?;
        if let (Some(counter), false) = (frozen.counter, definition.is_identified()) {
            definition.count(counter);
        }
        if job_key(&definition.parameters) == job_key(&frozen.parameters) {
            // A backfill brings a slot to an instance that may have begun without one.
            return Ok(Definition { time: frozen.time, ..definition });
        }
    }
    let message = "the identifying parameters are no longer those of this run; put them back, or start a new run";
    Err(vec![Mistake { path: Path::spec().field("parameters"), message: message.to_owned() }])
}
