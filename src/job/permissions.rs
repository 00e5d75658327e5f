//! The permissions that a job needs: what `sexton rbac` prints and what readiness checks.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use super::spec::Credential;
use super::{Action, Job, Rule, Selection};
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
            let rules = job.rules.iter().filter(|_| !job.dry_run);
            let writes: Vec<_> = rules.flat_map(|rule| on_the_target(rule, &resource, place)).collect();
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
    permissions.extend(job.rules.iter().filter(|_| !job.dry_run).flat_map(|rule| beside_the_target(job, rule)));
    let all = permissions.clone();
    permissions.retain(|permission| {
        permission.namespace.is_none()
            || !all.contains(&Permission { namespace: None, name: None, ..permission.clone() })
    });
    permissions
}

fn on_the_target(rule: &Rule, resource: &Resource, place: Option<&str>) -> Vec<Permission> {
    let write = match rule.action {
        Action::Delete(_) => Some(Permission::new("delete", resource, place)),
        Action::Mark { .. } | Action::Taint { .. } | Action::Patch(_) => {
            Some(Permission::new("patch", resource, place))
        }
        Action::Evict(_) => {
            Some(Permission { resource: "pods/eviction".into(), ..Permission::new("create", resource, place) })
        }
        Action::Report { .. } | Action::CreateJob { .. } | Action::Post(_) => None,
    };
    let event = (rule.event || matches!(rule.action, Action::Report { event: true, .. })).then(|| {
        Permission::new("create", &built_in("events"), if resource.namespaced { place } else { Some("default") })
    });
    write.into_iter().chain(event).collect()
}

fn beside_the_target(job: &Job, rule: &Rule) -> Vec<Permission> {
    let mut permissions = Vec::new();
    // The Jobs of a rule with `again` would pile up, so the old ones are deleted.
    let verbs = ["create", "list", "watch"].into_iter().chain(rule.again.as_ref().map(|_| "delete"));
    for place in job.places_of_jobs(rule) {
        permissions.extend(verbs.clone().map(|verb| Permission::new(verb, &built_in("jobs"), place)));
    }
    if let Action::Post(post) = &rule.action {
        for credential in post.credentials() {
            if let Credential::Secret(secret) = credential {
                let get = Permission::new("get", &built_in("secrets"), Some(&secret.namespace));
                permissions.push(Permission { name: Some(secret.name.clone()), ..get });
            }
        }
    }
    if rule.event && !job.has_target() {
        permissions.push(Permission::new("create", &built_in("events"), Some("default")));
    }
    permissions
}
