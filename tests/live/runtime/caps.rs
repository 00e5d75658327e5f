//! A write whose outcome is unknown may have been applied, so it counts against a cap.

use serde_json::json;
use testbed::Fault;

use crate::SEXTON;
use crate::scheduler::site::Site;

/// Sweeps two widgets under a cap of one. The first delete meets `first`, and its retry meets `retry`.
async fn assert_the_cap_is_used_up(first: Fault, retry: Fault) {
    let site = Site::new().await;
    site.seed_stale("w", 2).await;
    let mut faults = [first, retry].into_iter();
    site.proxy
        .steer(move |request| if request.is_delete() { faults.next().unwrap_or(Fault::Pass) } else { Fault::Pass });
    let job = site.job("job", json!({"limits": {"maxActions": 1, "concurrency": 1}}));

    let output = SEXTON.output(site.proxy.user(), &["once", &job]).await;

    assert_eq!(site.deletes(), ["w-000", "w-000"]);
    output.says("max-actions");
}

#[tokio::test]
async fn a_delete_whose_answer_was_cut_off_counts_though_its_retry_finds_nothing() {
    assert_the_cap_is_used_up(Fault::ResetAfter, Fault::Pass).await;
}

#[tokio::test]
async fn a_delete_that_timed_out_counts_though_the_object_is_still_there() {
    assert_the_cap_is_used_up(Fault::status(504), Fault::status(403)).await;
}
