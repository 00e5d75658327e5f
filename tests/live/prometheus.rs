//! The dashboard and the alerts, on a real Prometheus that scrapes two installs and a controller manager.

mod server;

use regex::Regex;
use serde_json::{Value, json};
use testbed::jiff::{SignedDuration, Timestamp};
use testbed::{Fault, Process, Replica, Tool, eventually, free_port, scratch_dir};

use self::server::{NAMESPACE, Prometheus, scrape};
use crate::alerts::container;
use crate::scheduler::site::{RUNS, Site, wait_for_at_least};

const DASHBOARD: &str = include_str!("../../dashboards/sexton.json");
const STALE: &str = r#"ALERTS{alertname="SextonBacklogStale",alertstate="firing"}"#;
/// Jobs of both installs, each of which deletes the widgets that are named after it.
const JOBS: [&str; 2] = ["novice", "veteran"];

struct Install {
    site: Site,
    replicas: Vec<Replica>,
}

impl Install {
    /// The first replica leads.
    async fn start(site: Site, replicas: usize) -> Self {
        let [novice, veteran] = JOBS.map(|name| {
            let rules = json!([
                {"name": "due", "when": format!("object.metadata.labels.set == '{name}'"), "due": "timestamp(object.spec.due)", "action": {"delete": {}}},
                {"name": "stuck", "when": "object.metadata.labels.set == 'stuck'", "action": {"report": {"alert": true}}},
                {"name": "never", "when": "false", "event": true, "action": container(&site.namespace)},
            ]);
            site.job(name, json!({"triggers": {"schedule": "@every 2s"}, "rules": rules}))
        });
        let mut install = Self { site, replicas: Vec::new() };
        for _ in 0..replicas {
            install.replicas.push(install.site.run(&[&novice, &veteran]).await);
            install.replicas[0].wait_until_leading().await;
        }
        let success = [("job_name", "veteran"), ("outcome", "success")];
        wait_for_at_least(&install.replicas[0], RUNS, &success, 1.0).await;
        install
    }

    fn scrape(&self, job: &str) -> Value {
        scrape(job, &self.replicas.iter().map(|replica| replica.address.as_str()).collect::<Vec<_>>())
    }
}

/// Due for longer than the alert allows, so that its threshold needs no change.
async fn seed_overdue(site: &Site, job: &str) {
    let due = Timestamp::now() - SignedDuration::from_hours(2);
    site.seed(job, 0..3, json!({"due": due.to_string()})).await;
}

/// A controller manager that leads on a Lease of its own, and its scrape config.
fn controller_manager(site: &Site) -> (Process, Value) {
    let (user, port, certificates) = (site.cluster.user(), free_port(), scratch_dir());
    let args = [
        &format!("--kubeconfig={}", user.kubeconfig),
        "--bind-address=127.0.0.1",
        &format!("--secure-port={port}"),
        &format!("--cert-dir={}", certificates.display()),
        "--authorization-always-allow-paths=/metrics",
        "--controllers=tokencleaner",
        &format!("--leader-elect-resource-namespace={}", site.namespace),
        "--leader-elect-lease-duration=90s",
        "--leader-elect-renew-deadline=60s",
    ];
    let mut config = scrape("kube-controller-manager", &[&format!("127.0.0.1:{port}")]);
    config["scheme"] = json!("https");
    config["tls_config"] = json!({"ca_file": certificates.join("kube-controller-manager.crt")});
    (Process::spawn("kube-controller-manager", user.tool(Tool::CONTROLLER_MANAGER, &args)), config)
}

/// A query as Grafana would send it, with all jobs of one install chosen.
fn interpolate(query: &Value, install: &str) -> String {
    let variables = [
        ("$namespace", NAMESPACE),
        ("$job_name", ".+"),
        ("$job", install),
        ("$__rate_interval", "1m"),
        ("$__interval", "1s"),
    ];
    variables.iter().fold(query.as_str().unwrap().to_owned(), |query, (name, value)| query.replace(name, value))
}

async fn assert_dashboard(prometheus: &Prometheus, install: &str, replicas: f64) {
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let panels = dashboard["panels"].as_array().unwrap();
    for panel in panels.iter().filter(|panel| panel["type"] != "row") {
        for target in panel["targets"].as_array().unwrap() {
            let query = interpolate(&target["expr"], install);
            eventually(&format!("{} has data: {query}", panel["title"]), async || {
                let values = prometheus.values(&query).await;
                !values.is_empty() && values.iter().all(|value| value.is_finite())
            })
            .await;
        }
    }
    for (title, value) in
        [("Leaders", 1.0), ("Replicas", replicas), ("Fail-overs in the last hour", 0.0), ("Jobs not ready", 0.0)]
    {
        let panel = panels.iter().find(|panel| panel["title"] == title).unwrap();
        prometheus.wait_for(&interpolate(&panel["targets"][0]["expr"], install), &[value]).await;
    }

    let label_values = Regex::new(r"^label_values\((.+), (\w+)\)$").unwrap();
    let variables = dashboard["templating"]["list"].as_array().unwrap();
    for (name, choices) in [("namespace", &[NAMESPACE][..]), ("job", &["healthy", "sexton"]), ("job_name", &JOBS)] {
        let variable = variables.iter().find(|variable| variable["name"] == name).unwrap();
        let query = interpolate(&variable["query"], install);
        let parts = label_values.captures(&query).unwrap();
        assert_eq!(prometheus.labels(&parts[1], &parts[2]).await, choices, "{query}");
    }
}

#[tokio::test]
async fn the_dashboard_has_data_and_refused_deletes_alert_for_their_own_install_only() {
    let (site, other_site) = (Site::new().await, Site::new().await);
    let (rival, rival_scrape) = controller_manager(&site);
    site.proxy.inject(Fault::status(403), |request| request.is_delete());
    seed_overdue(&site, "novice").await;
    let (refused, healthy) = tokio::join!(Install::start(site, 3), Install::start(other_site, 1));
    // Its certificate must exist before Prometheus starts.
    rival.wait_for_log("Serving securely").await;
    let scrapes = [refused.scrape("sexton"), healthy.scrape("healthy"), rival_scrape];
    let prometheus = Prometheus::start(&scrapes, &["sexton", "healthy"]).await;

    prometheus.wait_for("sum(up)", &[5.0]).await;
    // A panel that summed this metric with no scope would count three leaders.
    prometheus.wait_for("sum(leader_election_master_status)", &[3.0]).await;
    // Until Prometheus first scrapes an install, it rightly sees no leader there.
    prometheus.wait_for(r#"ALERTS{alertname="SextonNoLeader"}"#, &[]).await;
    let watched_since = Timestamp::now();

    seed_overdue(&refused.site, "veteran").await;
    for job in JOBS {
        seed_overdue(&healthy.site, job).await;
    }
    healthy.site.wait_until_empty().await;
    eventually("the backlog of both jobs is stale", async || prometheus.labels(STALE, "job_name").await == JOBS).await;
    assert_eq!(prometheus.labels(STALE, "job").await, ["sexton"]);
    let never_succeeded = "sexton_last_success_timestamp_seconds == 0";
    assert_eq!(prometheus.labels(never_succeeded, "job_name").await, ["novice"]);

    refused.site.proxy.heal();
    refused.site.wait_until_empty().await;
    prometheus.wait_for(STALE, &[]).await;

    assert_dashboard(&prometheus, "sexton", 3.0).await;
    assert_dashboard(&prometheus, "healthy", 1.0).await;

    // Not even pending, since some alerts wait for longer than this test lasts.
    prometheus.wait_for(r#"ALERTS{job!="sexton"}"#, &[]).await;
    let seconds = Timestamp::now().duration_since(watched_since).as_secs();
    let ever_fired = format!(r#"max_over_time(ALERTS{{alertstate="firing",job!="sexton"}}[{seconds}s])"#);
    assert_eq!(prometheus.labels(&ever_fired, "alertname").await, [""; 0]);
    let groups = prometheus.api("rules").await["groups"].take();
    assert_eq!(groups.as_array().unwrap().len(), 2);
    for rule in groups.as_array().unwrap().iter().flat_map(|group| group["rules"].as_array().unwrap()) {
        assert_eq!(rule["health"], "ok", "{rule}");
    }
}
