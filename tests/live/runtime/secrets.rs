//! Every command gives the same verdict on a Secret that a job would archive.

use serde_json::json;
use testbed::{eventually, scratch_dir, scratch_file};

use crate::SEXTON;
use crate::scheduler::site::Site;
use crate::watching::{ALONE, watch, with_rule};

const REASON: &str = "secret-not-archived";

#[tokio::test]
async fn plan_explain_and_run_all_hold_a_secret_unless_secrets_are_archived() {
    let site = Site::new().await;
    let secrets = site.cluster.objects("v1", "secrets").within(&site.namespace);
    let secret = secrets.create(json!({"metadata": {"name": "a"}, "stringData": {"key": "value"}})).await;
    let mut spec = watch(with_rule(json!({"action": {"delete": {"archive": true}}})));
    spec["target"] = json!({"resources": ["secrets"], "namespaces": [site.namespace]});
    let (job, dump) = (site.job("job", spec), scratch_file("dump.json", secret.to_string()));
    let (object, archive) =
        (format!("secret/{}/a", site.namespace), format!("--archive-dir={}", scratch_dir().display()));

    let mut disagreements = Vec::new();
    for (flags, is_held) in [(&[][..], true), (&[archive.as_str()], true), (&[&archive, "--archive-secrets"], false)] {
        let (plan, explain) = match is_held {
            true => (format!(r#""reason":"{REASON}""#), format!("verdict: hold ({REASON})")),
            false => (r#""verdict":"act""#.to_owned(), "verdict: act".to_owned()),
        };
        for (command, expected) in [(["plan", &job, "-o=json"], plan), (["explain", &job, &object], explain)] {
            for source in [&[][..], &["--from", &dump]] {
                let args = [&command[..], source, flags].concat();
                let output = SEXTON.output(site.proxy.user(), &args).await.exits(0);
                if !output.stdout.contains(&expected) {
                    disagreements.push(format!("{args:?} does not say {expected}:\n{}", output.stdout));
                }
            }
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));

    let replica = site.run(&[ALONE, &job, &archive]).await;
    replica.wait_for_metric("sexton_held_objects", &[("reason", REASON)], 1.0).await;
    drop(replica);
    assert!(site.deletes().is_empty());
    let _replica = site.run(&[ALONE, &job, &archive, "--archive-secrets"]).await;
    eventually("the Secret goes", async || secrets.names().await.is_empty()).await;
}
