//! The cached Jobs or pods of one instance, found without a look at all the others.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures::{Stream, TryStreamExt};
use kube::{
    Resource, ResourceExt,
    runtime::{
        WatchStreamExt,
        reflector::{self, ObjectRef, Store},
        watcher::{self, Event},
    },
};

use super::job::WorkerLabels;
use crate::plan::WorkerId;

/// A namespace, and an instance in it.
type Instance = (String, i64);

/// It is told of each event before the cache is, so it has the name of every object that the cache has.
#[derive(Clone, Default)]
struct Names(Arc<Mutex<HashMap<Instance, BTreeSet<String>>>>);

impl Names {
    fn follow<K: Cached>(&self, event: &Event<K>, store: &Store<K>) {
        let mut names = self.all();
        match event {
            Event::Apply(object) | Event::InitApply(object) => {
                if let Some(instance) = instance_of(object) {
                    names.entry(instance).or_default().insert(object.name_any());
                }
            }
            Event::Delete(object) => {
                if let Some(instance) = instance_of(object)
                    && let Some(own) = names.get_mut(&instance)
                    && own.remove(&object.name_any())
                    && own.is_empty()
                {
                    names.remove(&instance);
                }
            }
            // What is deleted while the watch is broken has no event of its own.
            Event::Init => names.retain(|(namespace, _), own| {
                own.retain(|name| store.get(&ObjectRef::new(name).within(namespace)).is_some());
                !own.is_empty()
            }),
            Event::InitDone => {}
        }
    }

    fn all(&self) -> MutexGuard<'_, HashMap<Instance, BTreeSet<String>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) trait Cached: Resource<DynamicType = ()> + Clone + 'static {}

impl<K: Resource<DynamicType = ()> + Clone + 'static> Cached for K {}

pub(super) struct ByInstance<K: Cached> {
    pub store: Store<K>,
    names: Names,
}

impl<K: Cached> ByInstance<K> {
    /// The cache, and the stream of changed objects that fills it.
    pub fn following(
        events: impl Stream<Item = watcher::Result<Event<K>>>,
    ) -> (Self, impl Stream<Item = watcher::Result<K>>) {
        let ((store, writer), names) = (reflector::store(), Names::default());
        let cache = Self { store: store.clone(), names: names.clone() };
        (cache, events.inspect_ok(move |event| names.follow(event, &store)).reflect(writer).touched_objects())
    }

    pub fn of(&self, namespace: &str, instance_id: i64) -> Vec<(WorkerId, Arc<K>)> {
        let with_worker = |name: &String| {
            let object = self.store.get(&ObjectRef::new(name).within(namespace))?;
            let worker = WorkerLabels::of(object.meta()).filter(|labels| labels.instance_id == instance_id)?.worker;
            Some((worker, object))
        };
        let names = self.names.all();
        names.get(&(namespace.to_owned(), instance_id)).into_iter().flatten().filter_map(with_worker).collect()
    }
}

fn instance_of(object: &impl Resource) -> Option<Instance> {
    Some((object.namespace()?, WorkerLabels::of(object.meta())?.instance_id))
}
