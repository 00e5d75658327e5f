//! Related objects by key. It keeps of each only the value that the job asked for.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::ops::Bound;
use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;

use crate::expr::{self, Allowance, Answer, Data, NoFacts, Scope};
use crate::job::{Job, Related};
use crate::model::Object;

pub type Key = Arc<[String]>;

/// The values under one key, each with the object that it came from.
#[derive(Clone, Default)]
pub struct Bucket {
    members: BTreeSet<(Bytes, Arc<str>)>,
    data: OnceLock<Data>,
}

impl Bucket {
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// As `resource/namespace/name`.
    pub fn objects(&self) -> impl ExactSizeIterator<Item = &str> + DoubleEndedIterator {
        self.members.iter().map(|(_, object)| &**object)
    }

    pub(super) fn data(&self) -> Data {
        self.data.get_or_init(|| Data::list(self.members.iter().map(|(value, _)| value))).clone()
    }

    /// How many others outrank `object`, up to `enough`. Names break ties, so all agree on the order.
    pub(super) fn count_above(&self, rank: &str, object: &Object, enough: usize) -> usize {
        let own = (Bytes::copy_from_slice(rank.as_bytes()), Arc::<str>::from(object.to_string()));
        let above = self.members.range((Bound::Excluded(&own), Bound::Unbounded));
        above.filter(|(_, other)| *other != own.1).take(enough).count()
    }
}

/// What one object adds to an index.
#[derive(Clone, PartialEq)]
pub enum Entry {
    Value {
        keys: Vec<Key>,
        value: Bytes,
    },
    /// An expression failed on it, so every key that starts with one of these is unknown.
    Unknown {
        prefixes: Vec<Key>,
        /// Names the expression and the object.
        cause: Arc<str>,
    },
}

impl Entry {
    /// `Ok(None)` if it adds nothing; `Err` if the quick allowance was too small.
    pub fn of(
        job: &Job,
        source: &Related,
        object: &Object,
        allowance: Allowance,
    ) -> Result<Option<Self>, super::Unfinished> {
        let leaving = source.order.is_some() && object.terminating;
        if leaving || (!object.namespace.is_empty() && !source.selection.covers(&object.namespace)) {
            return Ok(None);
        }
        let scope = Scope::new(&job.library, &object.document(), Arc::new(NoFacts), allowance);
        let prefix = Vec::from_iter(source.by_namespace.then(|| object.namespace.clone()));
        let part = Cell::new("when");
        let keys = || -> Result<Vec<Key>, expr::Error> {
            part.set("key");
            match &source.key {
                Some(_) if source.order.is_some() => Ok(vec![group(source, object, &scope)?.into()]),
                Some(key) => Ok(BTreeSet::from_iter(scope.texts(key)?)
                    .into_iter()
                    .map(|key| prefix.iter().cloned().chain([key]).collect())
                    .collect()),
                None => Ok(vec![prefix.clone().into()]),
            }
        };
        let entry = || {
            if source.when.as_ref().map(|when| scope.boolean(when)).transpose()? == Some(false) {
                return Ok(None);
            }
            let keys = keys()?;
            part.set("value");
            let value = match (&source.order, &source.value) {
                _ if keys.is_empty() => return Ok(None),
                (Some(order), _) => scope.rank(order)?,
                (_, Some(value)) => scope.json(value)?.to_string(),
                _ => serde_json::Value::from(object.name.as_str()).to_string(),
            };
            Ok(Some(Self::Value { keys, value: value.into_bytes().into_boxed_slice().into() }))
        };
        match entry() {
            Ok(entry) => Ok(entry),
            Err(expr::Error::Costly) if allowance == Allowance::Quick => Err(super::Unfinished::Costly),
            // Leaving an object out of a ranking spares more, never fewer; its own decision reports the error.
            Err(_) if source.order.is_some() => Ok(None),
            Err(error) => {
                let cause = format!("related.{}.{} fails on {object}: {error}", source.name, part.get()).into();
                Ok(Some(Self::Unknown { prefixes: keys().unwrap_or_else(|_| vec![prefix.clone().into()]), cause }))
            }
        }
    }

    fn keys(&self) -> &[Key] {
        let (Self::Value { keys, .. } | Self::Unknown { prefixes: keys, .. }) = self;
        keys
    }
}

fn group(source: &Related, object: &Object, scope: &Scope) -> Result<Vec<String>, expr::Error> {
    let group = source.key.as_ref().map(|key| scope.json(key)).transpose()?.unwrap_or_default();
    Ok(vec![object.namespace.clone(), format!("{} {group}", object.resource)])
}

/// An object's group and rank for a rule's `keep`.
pub(super) fn ranking(source: &Related, object: &Object, scope: &Scope) -> Result<(Vec<String>, String), expr::Error> {
    let order = source.order.as_ref().expect("a keep's source has an order");
    Ok((group(source, object, scope)?, scope.rank(order)?))
}

#[derive(Default)]
pub struct Index {
    buckets: HashMap<Key, Arc<Bucket>>,
    /// Why each of these prefixes is unknown, with one cause for each object.
    unknown: HashMap<Key, BTreeSet<Arc<str>>>,
}

impl Index {
    pub fn get(&self, key: &[String]) -> Answer<Arc<Bucket>> {
        static EMPTY: LazyLock<Arc<Bucket>> = LazyLock::new(Arc::default);
        if let Some(causes) = (0..=key.len()).find_map(|length| self.unknown.get(&key[..length])) {
            return Answer::Unknown(causes.first().cloned());
        }
        Answer::Known(self.buckets.get(key).unwrap_or(&EMPTY).clone())
    }

    /// Returns the keys and prefixes whose answer may have changed.
    pub fn insert<'e>(&mut self, object: &Arc<str>, entry: &'e Entry) -> &'e [Key] {
        for key in entry.keys() {
            match entry {
                Entry::Unknown { cause, .. } => _ = self.unknown.entry(key.clone()).or_default().insert(cause.clone()),
                Entry::Value { value, .. } => {
                    let bucket = Arc::make_mut(self.buckets.entry(key.clone()).or_default());
                    bucket.data.take();
                    bucket.members.insert((value.clone(), object.clone()));
                }
            }
        }
        entry.keys()
    }

    /// Undoes an `insert`, and returns the same.
    pub fn remove<'e>(&mut self, object: &Arc<str>, entry: &'e Entry) -> &'e [Key] {
        for key in entry.keys() {
            match entry {
                Entry::Unknown { cause, .. } => {
                    let Some(mut causes) = self.unknown.remove(key) else { continue };
                    causes.remove(cause);
                    if !causes.is_empty() {
                        self.unknown.insert(key.clone(), causes);
                    }
                }
                Entry::Value { value, .. } => {
                    let Some(mut shared) = self.buckets.remove(key) else { continue };
                    let bucket = Arc::make_mut(&mut shared);
                    bucket.data.take();
                    bucket.members.remove(&(value.clone(), object.clone()));
                    if !bucket.is_empty() {
                        self.buckets.insert(key.clone(), shared);
                    }
                }
            }
        }
        entry.keys()
    }
}
