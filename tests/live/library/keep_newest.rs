//! Keeping the newest of each group, which several shipped jobs rest on.

use serde_json::json;
use testbed::{Fault, Request};

use crate::actions::Desk;

const SPEC: &str = "triggers: {onStart: true}, limits: {pageSize: 100}, rules: [{name: surplus, when: 'true', \
    keep: {newest: 2, groupBy: object.data.group, orderBy: int(object.data.rank)}, action: {delete: {}}}]";

#[tokio::test]
async fn the_newest_are_right_across_pages_ties_are_stable_and_an_incomplete_list_deletes_nothing() {
    let desk = Desk::with(&[]).await;
    // More than a page of the ranking's list too. Its two newest are the first and the last listed.
    let ranked = (0..=500).map(|n| (format!("n{n:03}"), "ranked", if n == 0 { 1000 } else { n }));
    let tied = ["z", "a", "y", "b"].map(|name| (name.to_owned(), "tied", 7));
    let map = |(name, group, rank): (String, &str, u32)| json!({"metadata": {"name": name}, "data": {"group": group, "rank": rank.to_string()}});
    desk.maps().create_all(ranked.chain(tied).map(map)).await;
    let job = desk.job("configmaps", SPEC);

    let is_later_page_of_ranking = |request: &Request| {
        request.is_list_of("configmaps")
            && request.param("continue").is_some()
            && request.param("limit").as_deref() != Some("100")
    };
    desk.proxy.inject(Fault::status(403), is_later_page_of_ranking);
    desk.once(&job, &[]).await.says("related-unknown");
    assert!(!desk.proxy.requests(is_later_page_of_ranking).is_empty());
    assert!(desk.proxy.requests(Request::is_delete).is_empty());

    desk.proxy.heal();
    for _ in 0..2 {
        desk.once(&job, &[]).await.exits(0);
        assert_eq!(desk.maps().names().await, ["n000", "n500", "y", "z"]);
    }
}
