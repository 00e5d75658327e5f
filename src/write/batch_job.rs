//! What creating a batch Job or posting a CloudEvent needs beyond an ordinary write.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use serde_json::Value;
use tokio::sync::MutexGuard;
use tokio::time::Instant;

use crate::cluster::{Address, Error, Query};
use crate::decide::{Change, Intent, reason};
use crate::job::Action;
use crate::job::spec::Credential;
use crate::model::Object;
use crate::model::resource::built_in;
use crate::runtime::engine::Runner;

const RECOUNT: Duration = Duration::from_secs(1);

/// By rule.
pub type Spawned = HashMap<usize, Count>;

pub struct Count {
    listed: Instant,
    /// The names of the Jobs that are or may be running.
    running: HashSet<String>,
    /// Whether a name was added since the list. Its Job may have been refused, or have ended long ago.
    is_guess: bool,
}

fn is_finished(job: &Object) -> bool {
    let job = job.value().unwrap_or_default();
    let ends = |condition: &Value| {
        (condition["type"] == "Complete" || condition["type"] == "Failed") && condition["status"] == "True"
    };
    job["status"]["conditions"].as_array().is_some_and(|conditions| conditions.iter().any(ends))
}

impl Runner {
    /// For a Job: the right to create it, or the reason to hold it. Anything else has room.
    pub(crate) async fn room_to_spawn(
        &self,
        rule: usize,
        intent: &Intent,
    ) -> Result<Result<Option<MutexGuard<'_, Spawned>>, &'static str>, Error> {
        let (Action::CreateJob { namespace, max_running, .. }, Change::CreateJob(body)) =
            (&self.job.rules[rule].action, intent.change())
        else {
            return Ok(Ok(None));
        };
        let mut spawned = self.spawned.lock().await;
        let is_doubtful =
            |count: &Count| count.listed.elapsed() > RECOUNT || (count.is_guess && count.running.len() >= *max_running);
        if spawned.get(&rule).is_none_or(is_doubtful) {
            let places = namespace
                .as_deref()
                .map_or_else(|| self.job.target.places(&intent.object().resource), |namespace| vec![Some(namespace)]);
            let labels = format!("sexton.dev/job={},sexton.dev/rule={}", self.job.name, self.job.rules[rule].name);
            let mut running = HashSet::new();
            for place in places {
                let jobs = self
                    .cluster()
                    .list(&Query { labels: labels.clone(), ..Query::all(&built_in("jobs"), place.unwrap_or_default()) })
                    .await?;
                running.extend(jobs.iter().filter(|job| !is_finished(job)).map(|job| job.name.clone()));
            }
            spawned.insert(rule, Count { listed: Instant::now(), running, is_guess: false });
        }
        let Count { running, is_guess, .. } = spawned.get_mut(&rule).expect("it was just counted");
        let name = body["metadata"]["name"].as_str().unwrap_or_default();
        if running.len() >= *max_running && !running.contains(name) {
            return Ok(Err(reason::MAX_RUNNING));
        }
        *is_guess |= running.insert(name.to_owned());
        Ok(Ok(Some(spawned)))
    }

    /// Reads what a write needs before it takes its turn: a CloudEvent's token, if any.
    /// `None` if the object is no longer the version that was decided on.
    pub(crate) async fn prepare(&self, rule: usize, intent: &Intent) -> Result<Option<Option<String>>, Error> {
        let decided_on = intent.object();
        // These requests have no place for a precondition on the object, so it is checked here.
        // An eviction has one, but uses up the disruption budget before the server looks at it.
        if matches!(intent.change(), Change::CreateJob(_) | Change::CloudEvent(_) | Change::Evict(_)) {
            let current = self.reread(&Address::of(decided_on)).await?;
            if current.is_none_or(|current| current.resource_version != decided_on.resource_version) {
                return Ok(None);
            }
        }
        match &self.job.rules[rule].action {
            Action::CloudEvent { bearer_token: Some(credential), .. } => {
                self.token(credential).await.map(|token| Some(Some(token)))
            }
            _ => Ok(Some(None)),
        }
    }

    async fn token(&self, credential: &Credential) -> Result<String, Error> {
        let token = match credential {
            Credential::File(name) => {
                let path = self.engine.permissions.credentials_dir.clone().unwrap_or_default().join(name);
                tokio::fs::read_to_string(&path)
                    .await
                    .map_err(|error| Error::Config(format!("cannot read {}: {error}", path.display())))?
            }
            Credential::Secret(key) => {
                let secret =
                    self.cluster().get(&Address::new(&built_in("secrets"), &key.namespace, &key.name), false).await?;
                let value = secret
                    .and_then(|secret| serde_json::from_slice::<Secret>(&secret.json).ok()?.data?.remove(&key.key));
                let text = value.and_then(|value| String::from_utf8(value.0).ok());
                text.ok_or_else(|| {
                    Error::Config(format!(
                        "there is no Secret {}/{} with text under the key {}",
                        key.namespace, key.name, key.key
                    ))
                })?
            }
        };
        Ok(token.trim().to_owned())
    }

    pub(crate) async fn post(&self, rule: usize, event: &Value, token: Option<&str>) -> Result<(), Error> {
        let Action::CloudEvent { url, timeout, .. } = &self.job.rules[rule].action else {
            unreachable!("only that action makes a CloudEvent");
        };
        self.engine.permissions.outbound.post_event(url, event, token, *timeout).await
    }
}
