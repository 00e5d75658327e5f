//! A job that does not keep up with a shared watch.

use std::sync::Arc;

use serde_json::json;
use sexton::cluster::{Cluster, Connection, Event, Query};
use sexton::facts::{Feed, Subscriptions};
use sexton::model::resource::Resource;
use testbed::{PATIENCE, eventually};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::scheduler::site::Site;

async fn read_up_to(events: &mut mpsc::Receiver<(usize, Event)>, name: &str) {
    let is_it = |event| matches!(event, Event::Listed(object) | Event::Changed(object) if object.name == name);
    let found = async { while !is_it(events.recv().await.unwrap().1) {} };
    timeout(PATIENCE, found).await.expect("the object comes");
}

#[tokio::test]
async fn a_slow_job_gets_a_watch_of_its_own_and_later_shares_again() {
    let site = Site::new().await;
    let kubeconfig = Some(site.proxy.user().kubeconfig.clone().into());
    let cluster = Cluster::connect(&Connection { kubeconfig, context: None }).await.unwrap();
    let query = Query::all(&Arc::new(Resource::new("v1", "ConfigMap", "configmaps", true)), &site.namespace);
    let subscriptions = Arc::<Subscriptions>::default();
    let [(_quick_job, mut quick), (_slow_job, mut slow)] = [(); 2].map(|()| {
        let (events, received) = mpsc::channel(4);
        (subscriptions.subscribe(&cluster, &query, Feed { number: 0, events, page_size: 500 }), received)
    });
    let config_maps = site.cluster.objects("v1", "configmaps").within(&site.namespace);
    let create = async |name: &str| config_maps.create(json!({"metadata": {"name": name}})).await;
    let watches = || site.proxy.open_watches("configmaps");

    for name in (0..40).map(|number| format!("map-{number:02}")) {
        create(&name).await;
        read_up_to(&mut quick, &name).await;
    }
    read_up_to(&mut slow, "map-39").await;
    for count in [2, 1] {
        eventually(&format!("{count} watches are open"), async || {
            while quick.try_recv().is_ok() || slow.try_recv().is_ok() {}
            watches() == count
        })
        .await;
    }
    create("last").await;
    tokio::join!(read_up_to(&mut quick, "last"), read_up_to(&mut slow, "last"));
}
