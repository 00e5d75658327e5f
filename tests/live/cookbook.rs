//! The cookbook's recipes that run no container, each with only the permissions that `sexton rbac` prints.

mod night_scaling;
mod previews;
mod stuck_pods;

use crate::SEXTON;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/examples");

fn recipe(name: &str) -> String {
    format!("{EXAMPLES}/{name}.yaml")
}

#[tokio::test]
async fn the_cases_of_the_examples_pass() {
    SEXTON.offline(&["test", EXAMPLES]).await.exits(0);
}
