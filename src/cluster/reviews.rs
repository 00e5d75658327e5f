//! Asks which permissions Sexton has: with one rules review for the cluster, and one for each namespace still in doubt.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, future, stream};
use k8s_openapi::api::authorization::v1::{ResourceRule, SubjectRulesReviewStatus};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::request::Request;
use super::{Cluster, Error};
use crate::job::permissions::Permission;

/// A review is always of one namespace. No namespace can have this name, so only cluster-wide rules apply in it.
const NO_NAMESPACE: &str = "sexton.dev";
const WHAT: &str = "review our own permissions";
const CONCURRENT_REVIEWS: usize = 4;
const RECENT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    /// Any recent review will do, as for a mere hint.
    Any,
    /// A recent review will do if it grants all that is asked.
    Recent,
    /// A request has been refused, so a permission may have been withdrawn.
    New,
}

/// By namespace. The inner lock is held during a review, so that the jobs that wait for it share it.
#[derive(Default)]
pub struct Reviews(Mutex<HashMap<String, Arc<tokio::sync::Mutex<Option<Review>>>>>);

struct Review {
    asked_at: Instant,
    rules: Vec<ResourceRule>,
    /// Not every authorizer can list its rules; the webhook of EKS cannot.
    is_complete: bool,
}

impl Review {
    fn grants(&self, permission: &Permission) -> bool {
        let has = |list: &Option<Vec<String>>, value: &str| list.iter().flatten().any(|own| own == "*" || own == value);
        let of_any_resource = permission.resource.split_once('/').map(|(_, subresource)| format!("*/{subresource}"));
        self.rules.iter().any(|rule| {
            let names = rule.resource_names.as_deref().unwrap_or_default();
            rule.verbs.iter().any(|verb| verb == "*" || verb == permission.verb)
                && has(&rule.api_groups, &permission.group)
                && (has(&rule.resources, &permission.resource)
                    || of_any_resource.as_ref().is_some_and(|any| has(&rule.resources, any)))
                && (names.is_empty() || permission.name.as_ref().is_some_and(|name| names.contains(name)))
        })
    }
}

/// The permissions that a review did not grant.
struct Rest {
    permissions: Vec<Permission>,
    are_lacking: bool,
}

impl Cluster {
    /// Those of these permissions that the API server does not grant us.
    pub async fn lacking(
        &self,
        permissions: BTreeSet<Permission>,
        freshness: Freshness,
    ) -> Result<BTreeSet<Permission>, Error> {
        let now = Instant::now();
        let recent = now.checked_sub(RECENT).unwrap_or(now);
        let (oldest_grant, oldest_lack) = match freshness {
            Freshness::Any => (recent, recent),
            Freshness::Recent => (recent, now),
            Freshness::New => (now, now),
        };
        let rest = self.not_granted(NO_NAMESPACE, Vec::from_iter(permissions), oldest_grant, oldest_lack).await?;
        let of_namespace = |same: Vec<Permission>| async move {
            let Rest { permissions, are_lacking } = match same[0].namespace.clone() {
                Some(namespace) => self.not_granted(&namespace, same, oldest_grant, oldest_lack).await?,
                None => Rest { permissions: same, are_lacking: rest.are_lacking },
            };
            let confirm =
                |permission| async { Ok((are_lacking || !self.may(&permission).await?).then_some(permission)) };
            stream::iter(permissions).then(confirm).try_filter_map(future::ok).try_collect::<Vec<_>>().await
        };
        let groups: Vec<_> = rest.permissions.chunk_by(|a, b| a.namespace == b.namespace).map(<[_]>::to_vec).collect();
        let lacking: Result<Vec<_>, Error> =
            stream::iter(groups).map(of_namespace).buffer_unordered(CONCURRENT_REVIEWS).try_concat().await;
        Ok(BTreeSet::from_iter(lacking?))
    }

    async fn not_granted(
        &self,
        namespace: &str,
        mut permissions: Vec<Permission>,
        oldest_grant: Instant,
        oldest_lack: Instant,
    ) -> Result<Rest, Error> {
        let slot = self.reviews.0.lock().entry(namespace.to_owned()).or_default().clone();
        let mut known = slot.lock().await;
        let will_do = |review: &Review| {
            // What the cluster's review lacks in a namespace is asked about there.
            let is_settled =
                |own: &Permission| review.grants(own) || (namespace == NO_NAMESPACE && own.namespace.is_some());
            review.asked_at >= oldest_lack || (review.asked_at >= oldest_grant && permissions.iter().all(is_settled))
        };
        let review = match known.take_if(|review| will_do(review)) {
            Some(review) => review,
            None => self.review(namespace).await?,
        };
        permissions.retain(|permission| !review.grants(permission));
        Ok(Rest { permissions, are_lacking: known.insert(review).is_complete })
    }

    async fn review(&self, namespace: &str) -> Result<Review, Error> {
        let asked_at = Instant::now();
        let status = match self.ask("SelfSubjectRulesReview", json!({"namespace": namespace})).await {
            Ok(status) => serde_json::from_value::<SubjectRulesReviewStatus>(status).ok(),
            Err(error) if error.is_transient() => return Err(error),
            Err(_) => None,
        };
        let is_complete = status.as_ref().is_some_and(|status| !status.incomplete);
        Ok(Review { asked_at, rules: status.map(|status| status.resource_rules).unwrap_or_default(), is_complete })
    }

    async fn may(&self, permission: &Permission) -> Result<bool, Error> {
        let Permission { verb, group, namespace, name, .. } = permission;
        let (resource, subresource) = permission.resource.split_once('/').unwrap_or((&permission.resource, ""));
        let attributes = json!({"verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": namespace, "name": name});
        let status = self.ask("SelfSubjectAccessReview", json!({"resourceAttributes": attributes})).await?;
        status["allowed"].as_bool().ok_or_else(|| Error::Garbled(WHAT.into()))
    }

    /// Returns the review's status.
    async fn ask(&self, kind: &str, spec: Value) -> Result<Value, Error> {
        let path = format!("/apis/authorization.k8s.io/v1/{}s", kind.to_lowercase());
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": kind, "spec": spec});
        let answer = self.send(&Request::new("create", path, WHAT.into()).json(&review)).await?;
        Ok(serde_json::from_slice::<Value>(answer.body()).map(|review| review["status"].clone()).unwrap_or_default())
    }
}
