//! The permissions that a job needs: what `sexton rbac` prints and what readiness checks.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use super::spec::Credential;
use super::{Action, Job, Selection};
use crate::model::resource::{Resource, built_in};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Permission {
    /// `None` is the whole cluster.
    pub namespace: Option<String>,
    pub group: String,
    /// The plural, maybe with `/subresource`.
    pub resource: String,
    pub name: Option<String>,
    pub verb: &'static str,
}

impl Permission {
    pub fn new(verb: &'static str, resource: &Resource, namespace: Option<&str>) -> Self {
        Self {
            namespace: namespace.map(str::to_owned),
            group: resource.group.clone(),
            resource: resource.plural.clone(),
            name: None,
            verb,
        }
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        if !self.group.is_empty() {
            write!(f, ".{}", self.group)?;
        }
        self.name.iter().try_for_each(|name| write!(f, " named {name}"))?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in namespace {namespace}"))
    }
}

/// `resolve` gives the resources of a selection that exist.
pub fn needed(job: &Job, resolve: &dyn Fn(&Selection) -> Vec<Arc<Resource>>) -> BTreeSet<Permission> {
    let mut permissions = BTreeSet::new();
    let related = job.related.iter().map(|related| (&related.selection, related.is_watched()));
    for (selection, is_watched) in related.chain([(&job.target, true)]) {
        let reads: &[&'static str] = if job.watch && is_watched { &["list", "watch"] } else { &["list"] };
        for resource in resolve(selection) {
            for place in selection.places(&resource) {
                permissions.extend(reads.iter().map(|verb| Permission::new(verb, &resource, place)));
            }
        }
    }
    for resource in resolve(&job.target) {
        for place in job.target.places(&resource) {
            let writes =
                job.rules.iter().filter(|_| !job.dry_run).flat_map(|rule| writes(&rule.action, &resource, place));
            let writes: Vec<_> = writes.collect();
            // An object is read again after a conflict, and when its due time comes; with a
            // selector, by a list.
            let by_get = job.target.labels.is_none() && job.target.fields.is_none();
            let fires = job.rules.iter().any(|rule| rule.action.fires_once() && !job.dry_run);
            let archives = job.rules.iter().any(|rule| rule.action.archives());
            let reads_whole = archives && job.target.metadata_only && !job.dry_run;
            if reads_whole || (by_get && (job.watch || fires || !writes.is_empty())) {
                permissions.insert(Permission::new("get", &resource, place));
            }
            permissions.extend(writes);
        }
    }
    let all = permissions.clone();
    permissions.retain(|permission| {
        permission.namespace.is_none()
            || !all.contains(&Permission { namespace: None, name: None, ..permission.clone() })
    });
    permissions
}

fn writes(action: &Action, resource: &Resource, place: Option<&str>) -> Vec<Permission> {
    match action {
        Action::Delete(_) => vec![Permission::new("delete", resource, place)],
        Action::Mark { .. } | Action::Taint { .. } | Action::Patch(_) => {
            vec![Permission::new("patch", resource, place)]
        }
        Action::Evict(_) => {
            vec![Permission { resource: "pods/eviction".into(), ..Permission::new("create", resource, place) }]
        }
        Action::Report { event: true, .. } => {
            vec![Permission::new(
                "create",
                &built_in("events"),
                if resource.namespaced { place } else { Some("default") },
            )]
        }
        Action::CreateJob { namespace, .. } => ["create", "list"]
            .map(|verb| Permission::new(verb, &built_in("jobs"), namespace.as_deref().or(place)))
            .into(),
        Action::CloudEvent { bearer_token: Some(Credential::Secret(secret)), .. } => {
            vec![Permission {
                name: Some(secret.name.clone()),
                ..Permission::new("get", &built_in("secrets"), Some(&secret.namespace))
            }]
        }
        Action::Report { .. } | Action::CloudEvent { .. } => Vec::new(),
    }
}
