//! The baseline for CPU: a kube client that converts each whole record for the cel crate.

use cel::{Context, Env, Value};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ListParams};
use testbed::jiff::Timestamp;

/// Set in the environment, it makes the benchmark's binary run [`scan`] alone.
pub const SWITCH: &str = "BENCH_BARE_SCAN";
/// Longer than any record's age.
pub const NEVER_DUE: &str = "1000h";

/// Prints how many records are not yet due. As for Sexton, a record that is not due meets no hold.
pub async fn scan() {
    let env = Env::stdlib();
    let compile = |source: &str| env.compile(source).expect("valid CEL");
    let variables = [
        ("tasks", "object.?status.latestOperationDetails.orValue([])"),
        ("task", "tasks[size(tasks) - 1]"),
        ("status", "size(tasks) == 0 ? 'NoTask' : task.?taskStatus.orValue('')"),
        ("started", "timestamp(size(tasks) == 0 ? object.metadata.creationTimestamp : task.taskInvocationTimestamp)"),
    ]
    .map(|(name, source)| (name, compile(source)));
    let waits = compile(&format!(
        "status == 'InProgress' ? started + duration('1h') > now : status != 'InProgress' && started + duration('{NEVER_DUE}') > now"
    ));
    let mut root = Context::default();
    let now = compile(&format!("timestamp('{}')", Timestamp::now())).execute(&root).expect("the time");
    root.add_variable_from_value("now", now);

    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("cns.vmware.com", "v1alpha1", "CnsVolumeOperationRequest"));
    let records = Api::<DynamicObject>::all_with(kube::Client::try_default().await.expect("make a client"), &kind);
    let (mut params, mut waiting) = (ListParams::default().limit(500), 0);
    loop {
        let page = records.list(&params).await.expect("list the records");
        for record in &page.items {
            let mut scope = root.new_inner_scope();
            scope.add_variable("object", record).expect("convert a record");
            for (name, program) in &variables {
                let value = program.execute(&scope).expect("evaluate a variable");
                scope.add_variable_from_value(*name, value);
            }
            waiting += usize::from(waits.execute(&scope).expect("evaluate the rules") == Value::Bool(true));
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            break println!("{waiting}");
        }
    }
}
