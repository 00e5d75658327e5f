//! Answers of the API server, or of what stands before it, that do not mean what they seem to.

use serde_json::json;
use testbed::Fault;

use crate::SEXTON;
use crate::scheduler::site::Site;
use crate::watching::with_rule;

#[tokio::test]
async fn an_optional_resource_is_not_absent_while_the_server_is_not_ready() {
    let site = Site::new().await;
    site.seed_stale("w", 1).await;
    let hold = json!({"reason": "in-use", "when": "size(related.users()) > 0"});
    let mut spec = with_rule(json!({"when": "true", "unless": [hold]}));
    spec["related"]["users"] = json!({"resources": ["users.not-listed-yet.test"], "optional": true});
    let job = site.job("job", spec);

    site.proxy.inject(Fault::status(500), |request| request.path == "/readyz");
    SEXTON.output(site.proxy.user(), &["once", &job]).await.exits(1).says("the API server is not ready");
    assert_eq!(site.widgets.names().await.len(), 1);

    site.proxy.heal();
    SEXTON.output(site.proxy.user(), &["once", &job]).await.exits(0);
    assert!(site.widgets.names().await.is_empty());
}

#[tokio::test]
async fn a_404_page_from_a_proxy_is_not_a_deleted_object() {
    let site = Site::new().await;
    site.seed_stale("w", 1).await;
    let job = site.job("job", with_rule(json!({"when": "true"})));
    let page = Fault::Answer { status: 404, headers: Vec::new(), body: "<h1>Not Found</h1>".into() };
    site.proxy.inject(page, |request| request.is_delete());
    SEXTON.output(site.proxy.user(), &["once", &job]).await.exits(1).says("404 Not Found");
}
