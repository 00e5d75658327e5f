//! How soon a container is started, and how soon a watch job acts while another job of the same process sweeps at
//! full rate.

use serde_json::json;
use testbed::cns::{Record, Records};
use testbed::{ControlPlane, Options, eventually};

use crate::containers::{SCHEDULED_JOBS, event_to_job, slot_to_job};
use crate::samples::Samples;
use crate::scene::Scene;
use crate::size;

pub async fn run() {
    let cluster = ControlPlane::private(Options::default()).await;
    println!("  to the creation of a Job, with default settings (goal: p99 at most 50 ms)");
    println!("  {:14} {}", "from an event", event_to_job(&cluster).await);
    println!("  {:14} {}, from {SCHEDULED_JOBS} jobs that share each slot", "from a slot", slot_to_job(&cluster).await);

    let records = Records::install(&cluster).await;
    records.seed(&cluster.namespace().await, Record::Succeeded, size(25_000, 2_000)).await;

    println!("  event to write during another job's sweep (goal: p99 at most 100 ms)");
    for (label, flags) in [("default rate", &[][..]), ("unlimited", &["--rate=unlimited"])] {
        let scene = Scene::start(&cluster, json!({}), &[&["builtin:cns-operation-requests"], flags].concat()).await;
        eventually("the sweep deletes", async || {
            scene.replica.metric("sexton_actions_total", &[("outcome", "success")]).await > Some(0.0)
        })
        .await;
        let reactions = scene.reactions().await;
        let user = scene.replica.user.clone();
        drop(scene);

        let swept = cluster.audit(&user).verb("delete").resource(&records.resource.plural).code(200);
        let (first, last) = (swept[0].received, swept[swept.len() - 1].received);
        let rate = swept.len() as f64 / last.duration_since(first).as_secs_f64();
        // A fast server may run out of records; events after that met no sweep.
        let during = reactions.into_iter().filter(|(created, _)| (first..last).contains(created));
        println!("  {label:14} {}, beside {rate:.0} deletes a second", Samples::new(during.map(|(_, delay)| delay)));
    }
}
