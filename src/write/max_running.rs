//! Keeps the batch Jobs of one rule within its `maxRunning`.

use std::collections::HashSet;
use std::time::Duration;

use tokio::sync::{Mutex, watch};
use tokio::time::Instant;

use super::containers::Containers;
use crate::cluster::{Error, Labels, Query};
use crate::decide::batch_job::{JOB_LABEL, RULE_LABEL, state_of};
use crate::decide::{ActionState, Change, Intent};
use crate::facts::Sources;
use crate::job::{Action, Rule};
use crate::model::Object;
use crate::model::resource::built_in;

const RECOUNT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct RunningJobs {
    count: Mutex<Option<Count>>,
    /// The names of the Jobs whose creation has not been answered.
    creating: watch::Sender<HashSet<String>>,
}

struct Count {
    listed: Instant,
    ended: u64,
    /// The names of the Jobs that are or may be running.
    running: HashSet<String>,
    /// Whether it has a name that no list has shown. That Job may have been refused, or have ended long ago.
    is_guess: bool,
}

pub enum Room<'a> {
    /// The action creates no Job.
    NotNeeded,
    /// To be kept until the Job exists, so that the count is never short.
    Taken {
        _until_created: Creating<'a>,
    },
    Full,
}

pub struct Creating<'a>(&'a RunningJobs, String);

impl Drop for Creating<'_> {
    fn drop(&mut self) {
        self.0.creating.send_modify(|creating| _ = creating.remove(&self.1));
    }
}

impl RunningJobs {
    /// Lists the Jobs at first, and whenever their watch does not show that there is room.
    pub async fn make_room(
        &self,
        sources: &Sources,
        containers: &Containers,
        place: usize,
        intent: &Intent,
    ) -> Result<Room<'_>, Error> {
        let (rule, ended) = (&sources.job.rules[place], containers.ended_with_room());
        let (Action::CreateJob { max_running, .. }, Change::CreateJob(body)) = (&rule.action, intent.change()) else {
            return Ok(Room::NotNeeded);
        };
        let name = body["metadata"]["name"].as_str().unwrap_or_default();
        let has_room = |running: &HashSet<String>| running.len() < *max_running || running.contains(name);
        let is_full = |count: &Count| !has_room(&count.running);
        let is_current = |count: &Count| count.listed.elapsed() <= RECOUNT && (count.ended >= ended || !is_full(count));
        let mut known = self.count.lock().await;
        if let Some(count) = known.as_mut() {
            let mut running = containers.still_running(place, count.running.clone());
            running.extend(self.creating.borrow().iter().cloned());
            if has_room(&running) {
                *count = Count { running, is_guess: true, ..*count };
                return Ok(self.take(count, name));
            }
        }
        loop {
            if known.as_ref().is_some_and(|count| count.is_guess && is_full(count)) {
                // Only a list tells, and only once the Jobs on their way have been created or refused.
                let _ = self.creating.subscribe().wait_for(HashSet::is_empty).await;
                *known = None;
            }
            let count = match known.as_mut().filter(|count| is_current(count)) {
                Some(count) => count,
                None => {
                    let mut running = self.creating.borrow().clone();
                    let is_guess = !running.is_empty();
                    running.extend(list_running(sources, rule).await?);
                    known.insert(Count { listed: Instant::now(), ended, running, is_guess })
                }
            };
            if !is_full(count) {
                return Ok(self.take(count, name));
            }
            if !count.is_guess {
                return Ok(Room::Full);
            }
        }
    }

    fn take(&self, count: &mut Count, name: &str) -> Room<'_> {
        count.is_guess |= count.running.insert(name.to_owned());
        self.creating.send_modify(|creating| _ = creating.insert(name.to_owned()));
        Room::Taken { _until_created: Creating(self, name.to_owned()) }
    }
}

async fn list_running(Sources { job, cluster, .. }: &Sources, rule: &Rule) -> Result<Vec<String>, Error> {
    let labels = Labels::Text(format!("{JOB_LABEL}={},{RULE_LABEL}={}", job.name, rule.name));
    let is_running = |job: &&Object| state_of(&job.value().unwrap_or_default()).0 == ActionState::Running;
    let mut running = Vec::new();
    for place in job.places_of_jobs(rule) {
        let query = Query { labels: labels.clone(), ..Query::all(&built_in("jobs"), place.unwrap_or_default()) };
        running.extend(cluster.list(&query).await?.iter().filter(is_running).map(|job| job.name.clone()));
    }
    Ok(running)
}
