//! The `helm-history` job, with only the rights that it asks for.

use serde_json::json;
use testbed::ControlPlane;

use crate::SEXTON;

const JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/helm-history.yaml");

#[tokio::test]
async fn old_revisions_go_but_not_the_deployed_one_nor_those_of_a_pending_release() {
    let cluster = ControlPlane::shared().await;
    let namespace = cluster.namespace().await;
    let secrets = cluster.objects("v1", "secrets").within(&namespace);
    let revisions = [
        ("db", 1, "superseded"),
        ("db", 2, "pending-upgrade"),
        ("web", 1, "deployed"),
        ("web", 9, "failed"),
        ("web", 10, "failed"),
    ];
    let revisions = revisions.map(|(release, version, status)| {
        let labels = json!({"owner": "helm", "name": release, "version": version.to_string(), "status": status});
        let name = format!("sh.helm.release.v1.{release}.v{version}");
        json!({"metadata": {"name": name, "labels": labels}, "type": "helm.sh/release.v1"})
    });
    secrets.create_all(revisions).await;

    let args = [JOB, "--set", "keep=1", "--set", &format!("namespaces=[{namespace}]")];
    let user = SEXTON.least_user(&cluster, &args).await;
    SEXTON.output(&user, &[&["once"], &args[..]].concat()).await.exits(0).says("release-pending");
    let left = ["db.v1", "db.v2", "web.v1", "web.v10"].map(|name| format!("sh.helm.release.v1.{name}"));
    assert_eq!(secrets.names().await, left);
}
