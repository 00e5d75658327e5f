//! The series that Prometheus would scrape, once a minute, from an install of two replicas.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// `NAME[,LABELS]`, and its value at a minute. For a counter, that is what the minute adds.
/// An info series is absent unless its value is 1.
pub type Series = (&'static str, fn(i64) -> i64);

/// As a [`Series`], how many replicas lead; -1 if all are gone.
pub const LEADERS: &str = "leader_election_master_status";
const LOADED: &str = "sexton_jobs_loaded";
pub const DEADLINE: &str = "sexton_success_deadline_timestamp_seconds";
pub const TRANSITIONS: &str = "sexton_lease_transitions";
/// Minutes without a leader in a fail-over, as with OpenShift's timings.
const GAP: i64 = 3;

const HEALTHY: [Series; 11] = [
    (LEADERS, |_| 1),
    (LOADED, |_| 1),
    (TRANSITIONS, |_| 0),
    ("sexton_job_ready", |_| 1),
    ("sexton_job_active", |_| 1),
    ("sexton_job_dry_run", |_| 0),
    ("sexton_state_full", |_| 0),
    ("sexton_state_unreadable", |_| 0),
    ("sexton_sweep_running", |_| 0),
    ("sexton_backlog_oldest_seconds", |_| 0),
    (DEADLINE, |minute| 60 * minute + 900),
];

#[derive(Clone, Copy)]
pub struct Install<'a> {
    pub labels: &'a str,
    /// Until `heals_at`, these replace those of a healthy install.
    pub series: &'a [Series],
    pub heals_at: i64,
    /// When the first replica dies, and a third takes its place.
    pub fails_over_at: Option<i64>,
}

impl Install<'_> {
    /// promtool's `input_series`.
    pub fn scrapes(&self, minutes: i64) -> Vec<Value> {
        let series: BTreeMap<_, _> = HEALTHY.iter().chain(self.series).copied().collect();
        let mut scrapes = Vec::new();
        for replica in 0..2 + i64::from(self.fails_over_at.is_some()) {
            for key in series.keys() {
                let (name, own) = key.split_at(key.find(',').unwrap_or(key.len()));
                let scope = match name {
                    LEADERS | TRANSITIONS => r#",name="sexton""#,
                    LOADED => "",
                    _ => r#",job_name="sweep""#,
                };
                let mut total = 0;
                let sample = |minute| match self.sample(key, replica, minute) {
                    Some(value) => {
                        total = value + if name.ends_with("_total") { total } else { 0 };
                        total.to_string()
                    }
                    None => "stale".to_owned(),
                };
                let values = (0..=minutes).map(sample).collect::<Vec<_>>().join(" ");
                let series = format!(r#"{name}{{{},instance="pod-{replica}"{scope}{own}}}"#, self.labels);
                scrapes.push(json!({"series": series, "values": values}));
            }
        }
        scrapes
    }

    fn value(&self, key: &str, minute: i64, is_healthy: bool) -> i64 {
        let own = if is_healthy || minute > self.heals_at { &[] } else { self.series };
        own.iter().chain(&HEALTHY).find(|series| series.0 == key).map_or(0, |series| series.1(minute))
    }

    fn sample(&self, key: &str, replica: i64, minute: i64) -> Option<i64> {
        let since_death = self.fails_over_at.map(|at| minute - at).filter(|since| *since >= 0);
        let rank = replica - i64::from(since_death.is_some());
        let leaders = self.value(LEADERS, minute, false);
        if leaders < 0 || !(0..2).contains(&rank) {
            return None;
        }
        let leads = rank < leaders - i64::from(leaders == 1 && since_death.is_some_and(|since| since < GAP));
        // A new leader is first seen before it has found anything wrong.
        let is_starting = since_death == Some(GAP);
        match key {
            LEADERS => Some(leads.into()),
            TRANSITIONS => Some(self.value(key, minute, false) + i64::from(since_death >= Some(GAP))),
            // Only a success moves the saved deadline on, so at worst it is not yet known.
            LOADED | DEADLINE if is_starting => leads.then_some(0),
            _ if key.contains("_info") => (leads && self.value(key, minute, is_starting) == 1).then_some(1),
            _ if leads => Some(self.value(key, minute, is_starting)),
            _ => key.contains("_total").then_some(0),
        }
    }
}
