//! Creating batch Jobs and posting CloudEvents, once for an object and rule.

use std::fs;

use serde_json::{Value, json};
use testbed::state::State;
use testbed::{
    Fault, Objects, Proxy, Replica, Reply, Service, Signal, eventually, eventually_some, scratch_dir, scratch_file,
};

use crate::SEXTON;
use crate::actions::Desk;

const TEMPLATE: &str = "template: {metadata: {labels: {team: ops}}, spec: {template: {spec: \
    {restartPolicy: Never, containers: [{name: main, image: none}]}}}}";

impl Desk {
    /// A shipped example, kept to this namespace, and a home for its Lease. From now on the desk's
    /// user has only the rights that `sexton rbac` prints for them.
    async fn example(&mut self, name: &str) -> (String, String) {
        let text = fs::read_to_string(format!("{}/jobs/examples/{name}.yaml", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let job = scratch_file(
            "job.yaml",
            text.replace("  target:\n", &format!("  target:\n    namespaces: [{}]\n", self.namespace)),
        );
        let home = self.cluster.namespace().await;
        self.proxy = Proxy::start(&self.cluster, &SEXTON.least_user(&self.cluster, &[&job, "-n", &home]).await).await;
        (job, home)
    }

    pub fn batch_jobs(&self) -> Objects {
        self.cluster.objects("batch/v1", "jobs").within(&self.namespace)
    }

    async fn opt_in(&self, name: &str, label: &str) -> Value {
        self.maps().patch(name, json!({"metadata": {"labels": {format!("examples.sexton.dev/{label}"): "true"}}})).await
    }

    async fn job_for(&self, name: &str) -> Value {
        let is_its = |job: &Value| variable(job, "SEXTON_NAME") == name;
        eventually_some(&format!("{name} has a Job"), async || self.batch_jobs().list().await.into_iter().find(is_its))
            .await
    }

    /// A Job can be listed before the audit log has its creation.
    async fn assert_job_writes(&self, count: usize) {
        eventually("the audit log catches up", async || self.writes("jobs").len() >= count).await;
        assert_eq!(self.writes("jobs").len(), count);
    }

    /// Ends a Job as its controller would.
    pub async fn finish(&self, job: &Value, succeeded: bool) {
        let time = &job["metadata"]["creationTimestamp"];
        let types = if succeeded { ["SuccessCriteriaMet", "Complete"] } else { ["FailureTarget", "Failed"] };
        let conditions = types.map(|type_| json!({"type": type_, "status": "True"}));
        let status = json!({"startTime": time, "completionTime": succeeded.then_some(time), "conditions": conditions});
        self.batch_jobs().patch_status(name_of(job), status).await;
    }

    /// Kills the leader once it has saved that `a` fired, and starts the next.
    async fn fail_over(&self, leader: Replica, home: &str, job: &str, flags: &[&str]) -> Replica {
        let map = self.maps().get("a").await.unwrap();
        let (uid, state) = (map["metadata"]["uid"].as_str().unwrap(), State::new(&self.cluster, home));
        eventually("the state is saved", async || {
            let controls = state.controls().await;
            let name = controls.as_object().into_iter().flatten().find_map(|(key, _)| key.strip_prefix("job."));
            !state.job(name.unwrap_or_default()).await.records(uid).sent.is_empty()
        })
        .await;
        leader.signal(Signal::Kill);
        self.leader_in(home, job, flags).await
    }

    fn posting(&self, service: &Service, fields: &str) -> String {
        self.doing(&format!("cloudEvent: {{url: '{}/hook', {fields}}}", service.url()))
    }
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

pub fn container(job: &Value) -> &Value {
    &job["spec"]["template"]["spec"]["containers"][0]
}

pub fn variable<'a>(job: &'a Value, name: &str) -> &'a str {
    let found = container(job)["env"].as_array().unwrap().iter().find(|variable| variable["name"] == name);
    found.unwrap()["value"].as_str().unwrap()
}

fn events(service: &Service) -> Vec<Value> {
    service.requests().iter().map(|request| serde_json::from_slice(&request.body).unwrap()).collect()
}

#[tokio::test]
async fn the_job_example_passes_the_object_as_data_under_a_derived_name() {
    let mut desk = Desk::with(&["a", "bystander"]).await;
    desk.maps().patch("a", json!({"data": {"text": "\"; echo $(SEXTON_UID) {{name}}\nimage: other"}})).await;
    let map = desk.opt_in("a", "inspect").await;
    let (example, _) = desk.example("create-job").await;
    desk.once(&example, &[]).await.exits(0);
    desk.once(&example, &[]).await.exits(0).says("unchanged");

    let [job] = &desk.batch_jobs().list().await[..] else { panic!("not one Job") };
    assert!(name_of(job).starts_with("create-job-inspect-"));
    assert_eq!(job["metadata"]["labels"]["sexton.dev/uid"], map["metadata"]["uid"]);
    let own = ["JOB", "RULE", "API_VERSION", "KIND", "NAMESPACE", "NAME"]
        .map(|name| variable(job, &format!("SEXTON_{name}")));
    assert_eq!(own, ["create-job", "inspect", "v1", "ConfigMap", &desk.namespace, "a"]);
    // The kubelet turns `$$` back into `$`, and expands nothing there.
    assert_eq!(variable(job, "DATA"), map["data"].to_string().replace('$', "$$"));
    assert_eq!(container(job)["image"], "busybox:1.37");
    assert!(!container(job)["command"].to_string().contains("echo"));
}

#[tokio::test]
async fn the_archive_example_deletes_only_when_the_job_has_succeeded() {
    let mut desk = Desk::with(&["bystander", "failed", "running", "succeeded"]).await;
    let (example, home) = desk.example("archive-then-delete").await;
    let _leader = desk.leader_in(&home, &example, &[]).await;
    for (name, outcome) in [("running", None), ("failed", Some(false)), ("succeeded", Some(true))] {
        desk.opt_in(name, "archive-then-delete").await;
        let job = desk.job_for(name).await;
        if let Some(succeeded) = outcome {
            desk.finish(&job, succeeded).await;
        }
    }
    eventually("the archived one goes", async || desk.maps().get("succeeded").await.is_none()).await;
    desk.once(&example, &[]).await.exits(0);
    assert_eq!(desk.maps().names().await, ["bystander", "failed", "running"]);
    assert_eq!(desk.batch_jobs().list().await.len(), 3);
}

#[tokio::test]
async fn max_running_holds_objects_until_a_job_ends() {
    let (desk, workshop) = (Desk::with(&["a", "b", "c", "d"]).await, Desk::with(&[]).await);
    let job = desk.doing(&format!("createJob: {{maxRunning: 2, namespace: {}, {TEMPLATE}}}", workshop.namespace));
    desk.once(&job, &[]).await.says("max-running");
    let jobs = workshop.batch_jobs().list().await;
    assert_eq!(jobs.len(), 2);
    assert_eq!(jobs[0]["metadata"]["labels"]["team"], "ops");

    let _leader = desk.leader(&job, &[]).await;
    workshop.finish(&jobs[0], false).await;
    eventually("a third Job starts", async || workshop.batch_jobs().list().await.len() == 3).await;
    workshop.finish(&jobs[1], true).await;
    eventually("a fourth Job starts", async || workshop.batch_jobs().list().await.len() == 4).await;
    assert!(desk.batch_jobs().list().await.is_empty());
}

#[tokio::test]
async fn a_job_is_not_made_again_after_it_was_deleted_and_the_leader_killed() {
    let desk = Desk::with(&["a"]).await;
    let (home, job) = (desk.cluster.namespace().await, desk.doing(&format!("createJob: {{{TEMPLATE}}}")));
    let leader = desk.leader_in(&home, &job, &[]).await;
    let first = desk.job_for("a").await;
    desk.batch_jobs().delete(name_of(&first)).await;
    desk.maps().patch("a", json!({"data": {"changed": "yes"}})).await;
    let _next = desk.fail_over(leader, &home, &job, &[]).await;
    desk.maps().create(json!({"metadata": {"name": "later"}})).await;
    let later = desk.job_for("later").await;
    assert_eq!(desk.batch_jobs().names().await, [name_of(&later)]);

    desk.maps().delete("a").await;
    desk.maps().create(json!({"metadata": {"name": "a"}})).await;
    assert_ne!(name_of(&desk.job_for("a").await), name_of(&first), "a namesake is another object");
    desk.assert_job_writes(3).await;
}

#[tokio::test]
async fn the_event_example_announces_a_failed_pod_to_an_allowed_host() {
    let (mut desk, service) = (Desk::with(&[]).await, Service::start(|_| Reply::status(202)).await);
    let (label, failed) =
        (json!({"examples.sexton.dev/announce": "true"}), json!({"phase": "Failed", "reason": "Evicted"}));
    desk.pod("broken", label.clone(), failed.clone()).await;
    desk.pod("healthy", label, json!({"phase": "Running"})).await;
    desk.pod("bystander", json!({}), failed).await;
    let ((example, _), url) = (desk.example("cloud-event").await, format!("--set=url={}", service.url()));
    desk.once(&example, &[&url]).await.exits(2).says("--allow-host");
    let flags = [&url, "--allow-host", service.host()];
    assert_eq!(desk.plan(&example, &flags).await, "broken:act healthy:skip");
    assert!(service.requests().is_empty());

    desk.once(&example, &flags).await.exits(0);
    let [event] = &events(&service)[..] else { panic!("not one event") };
    assert_eq!((&event["specversion"], &event["type"]), (&json!("1.0"), &json!("com.example.pod.failed")));
    assert_eq!(event["data"], json!({"pod": "broken", "reason": "Evicted"}));
    assert_eq!(service.requests()[0].headers["content-type"], "application/cloudevents+json");
}

#[tokio::test]
async fn an_event_is_retried_with_one_id_until_it_gets_a_2xx() {
    let desk = Desk::with(&["a"]).await;
    let mut failures = vec![Reply::status(404), Reply::status(503), Reply::hang()];
    let service = Service::start(move |_| failures.pop().unwrap_or(Reply::status(204))).await;
    let _leader = desk.leader(&desk.posting(&service, "timeout: 1s"), &["--allow-host", service.host()]).await;
    service.wait_for(4).await;
    let events = events(&service);
    assert!(events[0]["id"].is_string() && events.iter().all(|event| event["id"] == events[0]["id"]));
    assert_eq!(events[0]["type"], "dev.sexton.chore.all");
    assert_eq!(events[0]["data"]["uid"], desk.maps().get("a").await.unwrap()["metadata"]["uid"]);
}

#[tokio::test]
async fn a_token_is_read_for_each_attempt_from_a_file_or_a_secret() {
    let (desk, folder) = (Desk::with(&["a"]).await, scratch_dir());
    let file = folder.join("token");
    fs::write(&file, "first\n").unwrap();
    let service = Service::start(move |request| {
        fs::write(&file, "second\n").unwrap();
        Reply::status(if request.headers["authorization"] == "Bearer first" { 503 } else { 200 })
    })
    .await;
    let flags = ["--allow-host", service.host(), "--credentials-dir", folder.to_str().unwrap()];
    desk.once(&desk.posting(&service, "bearerToken: {file: ../token}"), &flags).await.exits(2);
    let output = desk.once(&desk.posting(&service, "bearerToken: {file: token}"), &flags).await.exits(0);
    assert!(!output.stderr.contains("Bearer"));

    let secret = format!("bearerToken: {{secret: {{namespace: {}, name: hook, key: token}}}}", desk.namespace);
    let job = desk.posting(&service, &secret);
    desk.once(&job, &flags).await.exits(1).says("no Secret");
    desk.core("secrets").create(json!({"metadata": {"name": "hook"}, "stringData": {"token": "third"}})).await;
    desk.once(&job, &flags).await.exits(0);
    let tokens = Vec::from_iter(service.requests().iter().map(|request| request.headers["authorization"].clone()));
    assert_eq!(tokens, ["Bearer first", "Bearer second", "Bearer third"]);
}

#[tokio::test]
async fn the_next_leader_repeats_only_an_event_that_was_not_answered() {
    let desk = Desk::with(&["a"]).await;
    let service = Service::start(|_| Reply::status(200)).await;
    let (home, job) =
        (desk.cluster.namespace().await, desk.posting(&service, "data: object.metadata.name, timeout: 10m"));
    let flags = ["--allow-host", service.host()];
    let leader = desk.leader_in(&home, &job, &flags).await;
    service.wait_for(1).await;
    service.answer(|_| Reply::hang());
    desk.maps().create(json!({"metadata": {"name": "b"}})).await;
    service.wait_for(2).await;
    service.answer(|_| Reply::status(200));
    let _next = desk.fail_over(leader, &home, &job, &flags).await;
    service.wait_for(3).await;
    desk.maps().create(json!({"metadata": {"name": "c"}})).await;
    service.wait_for(4).await;
    let events = events(&service);
    assert_eq!(Vec::from_iter(events.iter().map(|event| &event["data"])), ["a", "b", "b", "c"]);
    assert_eq!(events[1]["id"], events[2]["id"]);
    assert_ne!(events[0]["id"], events[1]["id"]);
}

#[tokio::test]
async fn jobs_that_have_ended_take_no_room_from_a_later_sweep() {
    let desk = Desk::with(&["a", "b", "c"]).await;
    let job = desk.doing(&format!("createJob: {{maxRunning: 1, {TEMPLATE}}}"));
    for count in 1..=3 {
        desk.once(&job, &[]).await;
        let jobs = desk.batch_jobs().list().await;
        assert_eq!(jobs.len(), count);
        desk.finish(jobs.iter().find(|job| job["status"]["conditions"].is_null()).unwrap(), true).await;
    }
}

#[tokio::test]
async fn a_job_that_is_refused_takes_no_room() {
    let desk = Desk::with(&["a", "b"]).await;
    let mut answers = vec![Fault::status(403)];
    desk.proxy.steer(move |request| {
        answers.pop_if(|_| request.method == "POST" && request.is_for("jobs")).unwrap_or(Fault::Pass)
    });
    desk.once(&desk.doing(&format!("createJob: {{maxRunning: 1, {TEMPLATE}}}")), &[]).await.exits(1);
    assert_eq!(desk.batch_jobs().list().await.len(), 1);
}

#[tokio::test]
async fn an_object_that_leaves_the_selector_and_returns_does_not_fire_again() {
    let mut desk = Desk::with(&["a", "b", "c"]).await;
    let (example, home) = desk.example("create-job").await;
    let _leader = desk.leader_in(&home, &example, &[]).await;
    let fire = async |name| {
        desk.opt_in(name, "inspect").await;
        desk.batch_jobs().delete(name_of(&desk.job_for(name).await)).await;
    };
    fire("a").await;
    desk.maps().patch("a", json!({"metadata": {"labels": null}})).await;
    fire("b").await;
    desk.opt_in("a", "inspect").await;
    fire("c").await;
    desk.assert_job_writes(3).await;
}
