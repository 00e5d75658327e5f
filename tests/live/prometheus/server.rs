//! A Prometheus that scrapes loopback targets, and evaluates the shipped alerts sixty times as fast.

use regex::{Captures, Regex};
use serde_json::{Value, json};
use testbed::{Process, Tool, eventually, free_port, http_get, scratch_dir, scratch_file};

const ALERTS: &str = include_str!("../../../dashboards/alerts.yaml");
const SHIPPED_SCOPE: &str = r#"namespace="sexton",job="sexton""#;
/// All targets have this `namespace`, so that only `job` tells them apart.
pub const NAMESPACE: &str = "sexton";

pub struct Prometheus {
    address: String,
    _process: Process,
}

impl Prometheus {
    /// Loads one copy of the alerts for each of `installs`, as each release of the chart would.
    pub async fn start(scrapes: &[Value], installs: &[&str]) -> Self {
        let rules: Vec<_> = installs.iter().map(|job| scratch_file("alerts.yaml", quick_alerts(job))).collect();
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": rules,
            "scrape_configs": scrapes,
        });
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = Tool::PROMETHEUS.command();
        command.args(["--config.file", &scratch_file("prometheus.yaml", format!("{config:#}"))]);
        command.args(["--web.listen-address", &address, "--storage.tsdb.path"]).arg(scratch_dir());
        let process = Process::spawn("prometheus", command);
        eventually("Prometheus is ready", async || {
            assert!(process.is_running(), "Prometheus ended as it started");
            matches!(http_get(&format!("http://{address}/-/ready")).await, Ok((200, _)))
        })
        .await;
        Self { address, _process: process }
    }

    pub async fn api(&self, path: &str) -> Value {
        let (status, body) = http_get(&format!("http://{}/api/v1/{path}", self.address)).await.unwrap();
        assert_eq!(status, 200, "{path}: {body}");
        serde_json::from_str::<Value>(&body).unwrap()["data"].take()
    }

    async fn series(&self, query: &str) -> Vec<Value> {
        let query = form_urlencoded::Serializer::new(String::new()).append_pair("query", query).finish();
        serde_json::from_value(self.api(&format!("query?{query}")).await["result"].take()).unwrap()
    }

    pub async fn values(&self, query: &str) -> Vec<f64> {
        self.series(query).await.iter().map(|series| series["value"][1].as_str().unwrap().parse().unwrap()).collect()
    }

    /// The distinct values of a label in a query's result, sorted.
    pub async fn labels(&self, query: &str, label: &str) -> Vec<String> {
        let series = self.series(&format!("count by ({label}) ({query})")).await;
        let mut values: Vec<_> = series.iter().map(|one| one["metric"][label].as_str().unwrap_or("").into()).collect();
        values.sort();
        values
    }

    pub async fn wait_for(&self, query: &str, expected: &[f64]) {
        eventually(&format!("{query} is {expected:?}"), async || self.values(query).await == expected).await;
    }
}

pub fn scrape(job: &str, addresses: &[&str]) -> Value {
    json!({"job_name": job, "static_configs": [{"targets": addresses, "labels": {"namespace": NAMESPACE}}]})
}

/// Each minute of a range, an offset or a `for` becomes a second. Thresholds stay as shipped.
fn quick_alerts(job: &str) -> String {
    let duration = Regex::new(r"(\[|offset |for: )(\d+)([mh])\b").unwrap();
    let quick = duration.replace_all(ALERTS, |found: &Captures| {
        format!("{}{}{}", &found[1], &found[2], if &found[3] == "h" { "m" } else { "s" })
    });
    quick.replace(SHIPPED_SCOPE, &format!(r#"namespace="{NAMESPACE}",job="{job}""#))
}
