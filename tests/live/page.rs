//! The status page, as headless Chromium sees it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use regex::Regex;
use serde_json::json;
use testbed::cns::{Record, Records};
use testbed::{
    ControlPlane, Fault, Gate, Output, Proxy, Replica, Tool, User, eventually, free_port, http_get, scratch_dir,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::scheduler::site::{RUNS, SUCCESS, wait_for_at_least};
use crate::watching::{job_file, watch, with_rule};
use crate::{CNS_JOB, SEXTON};

/// A replica, and the address of its page.
struct Page {
    replica: Replica,
    address: String,
}

impl Page {
    async fn start(user: &User, namespace: &str, identity: &str, job: &str) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let args = [job, "-n", namespace, "--leader-election-identity", identity, "--ui-listen", &address];
        let page = Self { replica: SEXTON.replica(user, &args).await, address };
        eventually("the page is served", async || http_get(&page.url()).await.is_ok()).await;
        page
    }

    fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    /// Waits until the page has all these texts, and then loads it in the browser.
    async fn showing(&self, texts: &[&str]) -> Dom {
        let has_all = |dom: &Dom| texts.iter().all(|text| dom.text().contains(text));
        let is_served = async || has_all(&Dom(http_get(&self.url()).await.unwrap().1));
        eventually(&format!("the page has {texts:?}"), is_served).await;
        let dom = self.load().await;
        assert!(has_all(&dom), "expected {texts:?} in {}", dom.text());
        dom
    }

    async fn load(&self) -> Dom {
        let profile = scratch_dir();
        let mut chromium = Tool::CHROMIUM.command();
        chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
        chromium.args(["--disable-background-networking", "--disable-component-update"]);
        // Chromium's sandbox does not start as root.
        if profile.metadata().unwrap().uid() == 0 {
            chromium.arg("--no-sandbox");
        }
        chromium.arg(format!("--user-data-dir={}", profile.display())).args(["--dump-dom", &self.url()]);
        Dom(Output::of(chromium).await.exits(0).stdout)
    }

    /// The whole answer, with its headers.
    async fn request(&self, method: &str, path: &str) -> String {
        let mut stream = TcpStream::connect(&self.address).await.unwrap();
        let request = format!("{method} {path} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n\r\n", self.address);
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.unwrap();
        answer
    }
}

struct Dom(String);

impl Dom {
    /// The text outside the tags, with single spaces. A `<` that is text stays `&lt;`.
    fn text(&self) -> String {
        let text = Regex::new("<[^>]*>").unwrap().replace_all(&self.0, " ");
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

async fn site() -> (ControlPlane, String, Records) {
    let cluster = ControlPlane::shared().await;
    let (namespace, records) = (cluster.namespace().await, Records::isolated(&cluster).await);
    (cluster, namespace, records)
}

#[tokio::test]
async fn the_leader_shows_a_running_sweep_and_then_its_actions_and_holds_with_no_outside_asset() {
    let (cluster, namespace, records) = site().await;
    records.add(&namespace, "stale", Record::Succeeded.status()).await;
    records.add(&namespace, "partial", Record::PartiallyFailed.status()).await;
    records.add(&namespace, "slow", Record::Stuck.status()).await;
    let (proxy, gate) = (Proxy::start(&cluster, &cluster.user()).await, Gate::default());
    let hold = Fault::Hold(gate.clone());
    proxy.steer(move |request| if request.is_delete() { hold.clone() } else { Fault::Pass });
    let page = Page::start(proxy.user(), &namespace, "first", &records.job_file(CNS_JOB)).await;

    gate.wait_for(1).await;
    let job = "cns-operation-requests Deletes the vSphere CSI driver's finished operation records.";
    let dom = page
        .showing(&["Leader This replica, first", job, "sweeping:", "Recent actions None yet.", "listed when it ends"])
        .await;
    assert!(dom.0.contains("<progress"), "{}", dom.0);

    gate.open();
    // A slot that fell during the held sweep starts a second one at once.
    wait_for_at_least(&page.replica, RUNS, SUCCESS, 1.0).await;
    let rows = ["/partial hold partially-failed", "/slow report stuck", "finished delete", "/stale success"];
    let dom = page.showing(&rows).await;
    assert!(!dom.text().contains("sweeping:"), "{}", dom.text());
    let reference = Regex::new(r#"\b(src|srcset|href)="[^"]*"|url\(|@import|<script"#).unwrap();
    let references: Vec<_> = reference.find_iter(&dom.0).map(|found| found.as_str()).collect();
    assert_eq!(references, [r#"href="data:,""#]);
}

#[tokio::test]
async fn markup_in_a_holds_reason_is_shown_as_text() {
    let (cluster, namespace, records) = site().await;
    let markup = "<b>bold</b> & <script>document.title = 'changed'</script>";
    records.add(&namespace, "marked", Record::Succeeded.status()).await;
    let mut spec = with_rule(json!({"unless": [{"reason": markup, "when": "true"}]}));
    spec["target"] = json!({"resources": [records.resource.name()]});
    spec["description"] = json!("<i>slanted</i>");
    let page = Page::start(&cluster.user(), &namespace, "first", &job_file(watch(spec))).await;

    let reason = "hold &lt;b&gt;bold&lt;/b&gt; &amp; &lt;script&gt;document.title = 'changed'&lt;/script&gt;";
    let dom = page.showing(&[reason, "&lt;i&gt;slanted&lt;/i&gt;"]).await;
    assert!(dom.0.contains(&format!("<title>Sexton: {namespace}/sexton</title>")), "{}", dom.0);
}

#[tokio::test]
async fn a_follower_names_the_leader_and_shows_no_jobs() {
    let (cluster, namespace, records) = site().await;
    let job = records.job_file(CNS_JOB);
    let leader = Page::start(&cluster.user(), &namespace, "first", &job).await;
    leader.replica.wait_until_leading().await;
    let follower = Page::start(&cluster.user(), &namespace, "second", &job).await;

    let text = follower.showing(&["Follower This replica, second", "The leader is first"]).await.text();
    assert!(!text.contains("cns-operation-requests"), "{text}");
}

#[tokio::test]
async fn the_page_is_read_only_and_is_off_unless_asked_for() {
    let (cluster, namespace, records) = site().await;
    let job = records.job_file(CNS_JOB);
    let page = Page::start(&cluster.user(), &namespace, "first", &job).await;
    let answer = page.request("GET", "/").await;
    assert!(answer.starts_with("HTTP/1.1 200") && answer.contains("default-src 'none'"), "{answer}");
    assert!(page.request("GET", "/metrics").await.starts_with("HTTP/1.1 404"));
    for method in ["POST", "PUT", "PATCH", "DELETE"] {
        assert!(page.request(method, "/").await.starts_with("HTTP/1.1 405"), "{method}");
    }
    assert_eq!(listeners(&page.replica), 2);

    let plain = SEXTON.replica(&cluster.user(), &[&job, "-n", &namespace]).await;
    eventually("the replica is ready", async || plain.get("/readyz").await.0 == 200).await;
    assert_eq!(plain.get("/").await.0, 404);
    assert_eq!(listeners(&plain), 1);
}

/// How many TCP sockets the process listens on.
fn listeners(replica: &Replica) -> usize {
    const LISTEN: &str = "0A";
    let process = format!("/proc/{}", replica.pid());
    let descriptors = fs::read_dir(format!("{process}/fd")).unwrap().flatten();
    let open: Vec<_> = descriptors.flat_map(|descriptor| fs::read_link(descriptor.path())).collect();
    let tables = ["tcp", "tcp6"].map(|table| fs::read_to_string(format!("{process}/net/{table}")).unwrap_or_default());
    let rows = tables.iter().flat_map(|table| table.lines()).map(|row| row.split_whitespace().collect::<Vec<_>>());
    let listening: Vec<PathBuf> =
        rows.filter(|row| row[3] == LISTEN).map(|row| format!("socket:[{}]", row[9]).into()).collect();
    open.iter().filter(|file| listening.contains(file)).count()
}
