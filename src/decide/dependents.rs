//! Finds which Namespaces and owners would take a kept object with them.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use serde::Deserialize;

use super::index::{Entry, Index, Key};
use crate::model::Object;

/// A uid in eight bytes, since every listed object that has an owner is remembered until the lists end.
type Id = u64;

fn id(uid: &str) -> Id {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(uid)
}

/// The key under which the index has the kept objects that would go with this one.
pub(super) fn key(object: &Object) -> Vec<String> {
    let owner = if object.resource.is_core("namespaces") { String::new() } else { id(&object.uid).to_string() };
    vec![object.home().to_owned(), owner]
}

#[derive(Default)]
pub struct Dependents {
    owners: HashMap<Id, Box<[Id]>>,
    kept: Vec<Kept>,
}

struct Kept {
    name: Arc<str>,
    namespace: String,
    owners: Vec<Id>,
}

impl Dependents {
    pub fn add(&mut self, object: &Object) {
        #[derive(Deserialize)]
        struct Owner {
            uid: String,
        }
        let owners: Vec<Owner> = object.metadata("ownerReferences").unwrap_or_default();
        let owners: Vec<_> = owners.iter().map(|owner| id(&owner.uid)).collect();
        if !owners.is_empty() {
            self.owners.insert(id(&object.uid), owners.as_slice().into());
        }
        if object.kept {
            self.kept.push(Kept { name: object.to_string().into(), namespace: object.namespace.clone(), owners });
        }
    }

    pub fn into_index(self) -> Index {
        let mut index = Index::default();
        for Kept { name, namespace, owners: mut unvisited } in self.kept {
            let mut keys = vec![Key::from([namespace.clone(), String::new()])];
            let mut visited = HashSet::new();
            while let Some(owner) = unvisited.pop() {
                if visited.insert(owner) {
                    unvisited.extend(self.owners.get(&owner).into_iter().flatten());
                    // An owner is in the same namespace, or in none.
                    keys.extend([namespace.clone(), String::new()].map(|home| Key::from([home, owner.to_string()])));
                }
            }
            index.insert(&name, &Entry::Value { keys, value: "true".into() });
        }
        index
    }
}
