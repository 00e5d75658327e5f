//! The type checker, with the schemas that the binary knows and those of `--crd`.

mod crds;
mod manual;
mod run_time;

use serde_json::{Value, json};

use crate::desk::{Desk, edited};

/// A job on `resources` whose one rule deletes. `rule` and `spec` add fields or replace them.
fn job(resources: &[&str], rule: Value, spec: Value) -> String {
    let with = |mut base: Value, fields: Value| {
        base.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        base
    };
    let rule = with(json!({"name": "all", "when": "true", "action": {"delete": {}}}), rule);
    let spec = with(json!({"target": {"resources": resources}, "rules": [rule]}), spec);
    json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "SextonJob", "metadata": {"name": "tidy"}, "spec": spec})
        .to_string()
}

/// A job with this condition, and with one of everything that a condition can read.
fn job_when(resources: &str, when: &str) -> String {
    let spec = json!({
        "params": {"text": "a", "count": 3, "flag": true, "names": ["a"], "labels": {"a": "b"}, "none": []},
        "variables": {
            "phase(o)": "o.?status.phase.orValue('')",
            "atLeast(number, least)": "number >= least",
            "owner": "object.metadata.?ownerReferences[0]",
        },
        "related": {
            "nodes": {
                "resources": ["nodes"], "key": "object.metadata.name",
                "value": "{'ready': isTrue(object, 'Ready'), 'zone': label(object, 'zone')}",
            },
            "names": {"resources": ["services"]},
        },
        "lookups": {"probe": {"url": ""}},
    });
    job(&Vec::from_iter(resources.split(',')), json!({"when": when}), spec)
}

/// Runs `command` on each job, and reports all that were not refused with their words.
#[track_caller]
fn assert_all_refused<'a>(desk: &Desk, command: &str, rows: impl IntoIterator<Item = (String, Vec<&'a str>)>) {
    let mut faults = Vec::new();
    for (job, words) in rows {
        let (code, printed) = desk.write("job.yaml", &job).run(command);
        if code != Some(2) || printed.contains("not valid CEL") || !words.iter().all(|word| printed.contains(word)) {
            let spec = &serde_json::from_str::<Value>(&job).unwrap()["spec"];
            faults.push(format!("{} {}\n  expected {words:?}, got {code:?}: {printed}", spec["target"], spec["rules"]));
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[track_caller]
fn assert_all_accepted(desk: &Desk, command: &str, jobs: impl IntoIterator<Item = String>) {
    let outcomes = jobs.into_iter().map(|job| (desk.write("job.yaml", &job).run(command), job));
    let faults: Vec<_> = outcomes
        .filter(|((code, _), _)| *code != Some(0))
        .map(|((_, printed), job)| {
            format!("{}\n  {printed}", serde_json::from_str::<Value>(&job).unwrap()["spec"]["rules"])
        })
        .collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

/// Each row has the resources, a condition, and words of the message.
#[track_caller]
fn assert_conditions_refused(rows: &[(&str, &str, &[&str])]) {
    let jobs = rows.iter().map(|(resources, when, words)| (job_when(resources, when), words.to_vec()));
    assert_all_refused(&Desk::new(), "check job.yaml", jobs);
}

#[test]
fn a_message_has_the_line_the_place_in_the_expression_and_the_fix() {
    let job = edited("configmaps", "pods").replace("object.data.state", "object.status.phaze");
    let words = ["job.yaml:16: spec.rules[0].when: at 1:14 of the expression", "`phaze`", "did you mean `phase`?"];
    Desk::new().write("job.yaml", job).refuses("check job.yaml", &words);

    let job = edited("when: ", "when: |\n        'é' != '' &&\n          'é' == object.metadata.nme &&\n        ");
    Desk::new().write("job.yaml", job).refuses("check job.yaml", &["at 2:25 of the expression", "`name`"]);
}

#[test]
fn an_unknown_field_is_refused_wherever_it_is_named() {
    assert_conditions_refused(&[
        ("pods", "!has(object.metadata.ownerRefrences)", &["`ownerRefrences`", "did you mean `ownerReferences`?"]),
        ("pods", "object.?status.phaze.orValue('') == ''", &["did you mean `phase`?"]),
        ("pods", "!object.?statuss.hasValue()", &["did you mean `status`?"]),
        ("pods", "object.status['phaze'] == ''", &["did you mean `phase`?"]),
        ("pods", "!object.status[?'phaze'].hasValue()", &["did you mean `phase`?"]),
        ("pods", "!('nodename' in object.spec)", &["did you mean `nodeName`?"]),
        ("pods", "object.spec.containers.all(c, !has(c.imag))", &["did you mean `image`?"]),
        ("pods", "object.spec.containers.all(i, c, !has(c.imag))", &["did you mean `image`?"]),
        ("pods", "!has(object.spec.containers.filter(c, true)[0].imag)", &["did you mean `image`?"]),
        ("pods", "cel.bind(spec, object.spec, !has(spec.nodename))", &["did you mean `nodeName`?"]),
        ("pods", "!object.?spec.optFlatMap(spec, spec.?nodename).hasValue()", &["did you mean `nodeName`?"]),
        ("pods", "!owner.?knd.hasValue()", &["did you mean `kind`?"]),
        ("pods", "!condition(object, 'Ready').?reson.hasValue()", &["did you mean `reason`?"]),
        ("pods", "false && has(object.spek)", &["did you mean `spec`?"]),
        ("pods", "!has(object.metadata.name.first)", &["first", "string"]),
        ("pods", "!has(object.spec.containers.image)", &["image", "list"]),
        ("pods", "related.nodes('a').all(node, !has(node.redy))", &["did you mean `ready`?"]),
        ("cronjobs.batch", "!has(podSpec(object).volumez)", &["did you mean `volumes`?"]),
        ("configmaps", "!has(object.spec)", &["`spec`"]),
        ("configmaps", "!isTrue(object, 'Ready')", &["isTrue", "`status`"]),
        ("pods,deployments.apps", "!has(object.spec.replica)", &["did you mean `replicas`?"]),
        ("widgets.example.test", "!has(object.metadata.lables)", &["did you mean `labels`?"]),
    ]);
}

#[test]
fn unlike_types_are_refused_wherever_they_meet() {
    assert_conditions_refused(&[
        ("pods", "object.?status.phase != 'Running'", &["optional<string>", ".orValue("]),
        ("pods", "'Running' != object.?status.phase", &["optional", ".orValue("]),
        ("pods", "object.?status.phase != null", &["optional", "null"]),
        ("pods", "object.metadata.deletionTimestamp != null", &["null", "has("]),
        ("pods", "!(object.?status.phase in ['Running'])", &["optional"]),
        ("pods", "condition(object, 'Ready') != 'True'", &["optional", "string"]),
        ("widgets.example.test", "object.?status.phase != 'Running'", &["optional", ".orValue("]),
        ("deployments.apps", "object.spec.replicas != '0'", &["int", "string"]),
        ("deployments.apps", "object.spec.replicas < '1'", &["int", "string"]),
        ("deployments.apps", "!(object.spec.replicas in ['0'])", &["int", "string"]),
        ("deployments.apps", "object.spec.?replicas.orValue('1') != '0'", &["int", "string"]),
        ("pods", "label(object, 'keep') == true", &["string", "bool"]),
        ("pods", "object.metadata.labels['keep'] != true", &["string", "bool"]),
        ("pods", "!(1 in object.metadata.labels)", &["string", "int"]),
        ("pods", "object.metadata.creationTimestamp < timestamp('2027-01-01T00:00:00Z')", &["string", "timestamp"]),
        ("pods", "created(object) > duration('1h')", &["timestamp", "duration"]),
        ("pods", "object.metadata.finalizers != 'a'", &["list", "string"]),
        ("pods", "object.metadata.finalizers != [1]", &["string", "int"]),
        ("pods", "(params.flag ? 'a' : 1) != 'a'", &["string", "int"]),
        ("pods", "!(object.metadata.name in ['a', 1])", &["string", "int"]),
        ("pods", "object.metadata.name != params.count", &["string", "int"]),
        ("pods", "params.names.all(name, name != 1)", &["string", "int"]),
        ("pods", "related.nodes('a').all(node, node.ready != 'True')", &["bool", "string"]),
        ("pods", "!(true in related.names())", &["bool", "string"]),
    ]);
}

#[test]
fn a_value_that_the_schema_does_not_list_is_refused() {
    assert_conditions_refused(&[
        ("pods", "object.status.phase != 'running'", &["'running' is not one of", "did you mean `Running`?"]),
        ("pods", "'running' != object.status.phase", &["did you mean `Running`?"]),
        ("pods", "object.?status.phase.orValue('') != 'running'", &["did you mean `Running`?"]),
        ("pods", "object.?status.phase != optional.of('running')", &["did you mean `Running`?"]),
        ("pods", "!(object.status.phase in ['Pending', 'Runing'])", &["did you mean `Running`?"]),
        ("pods", "phase(object) != 'Completed'", &["'Completed'", "Succeeded"]),
        ("pods", "object.status.phase != params.text", &["'a'", "Running"]),
        ("pods", "!(object.status.phase in params.names)", &["'a'", "Running"]),
        ("persistentvolumeclaims", "object.status.phase != 'Released'", &["'Released'", "Bound"]),
        ("persistentvolumes", "object.spec.persistentVolumeReclaimPolicy != 'retain'", &["did you mean `Retain`?"]),
    ]);
    let job =
        job(&["pods"], json!({"when": "object.status.phase != params.phase"}), json!({"params": {"phase": "Running"}}));
    let desk = Desk::new();
    desk.write("job.yaml", job).exits(0, "check job.yaml");
    desk.refuses("check job.yaml --set phase=running", &["did you mean `Running`?"]);
}

#[test]
fn a_condition_whose_types_fit_but_which_cannot_mean_what_it_says_is_refused() {
    assert_conditions_refused(&[
        ("pods", "matchesSelector(object, {'app': 'web'})", &["matchLabels"]),
        ("pods", "matchesSelector(object, {'matchLables': {'app': 'web'}})", &["matchLabels"]),
        ("services", "matchesSelector(object, object.spec.selector)", &["hasLabels"]),
        ("pods", "object.status.conditions.all(c, c.status != 'true')", &["`True`"]),
        ("pods", "object.kind != 'pod'", &["`Pod`"]),
        ("pods", "!ownedBy(object, 'Replicaset')", &["`ReplicaSet`"]),
        ("pods", "!isTrue(object, 'ready')", &["`Ready`"]),
        ("pods", "object.metadata.creationTimestamp < '30d'", &["`due`"]),
        ("pods", "object.spec.containers[0].resources.requests.memory < '512Mi'", &["quantity"]),
        ("pods", "!(object.status.phase in {'running': 1})", &["`Running`"]),
    ]);
    let mixed = json!({"params": {"keep": ["prod", 1]}});
    let pods =
        json!({"related": {"pods": {"resources": ["pods"], "byNamespace": true, "key": "object.metadata.name"}}});
    let rows = [
        ("!(label(object, 'tier') in params.keep)", mixed, "int"),
        ("size(related.pods(object.metadata.name, object.metadata.namespace)) == 0", pods, "namespace"),
    ];
    let jobs =
        rows.map(|(when, spec, word)| (job(&["pods"], json!({"when": when}), spec), vec!["rules[0].when", word]));
    assert_all_refused(&Desk::new(), "check job.yaml", jobs);
}

#[test]
fn an_argument_of_the_wrong_type_is_refused() {
    assert_conditions_refused(&[
        ("pods", "object.metadata.name.startsWith(1)", &["startsWith", "int"]),
        ("pods", "object.metadata.generation.startsWith('1')", &["startsWith", "int"]),
        ("pods", "size(object.metadata.?finalizers) == 0", &["size", "optional"]),
        ("pods", "object.metadata.name.orValue('') == ''", &["optional", "string"]),
        ("pods", "object.metadata.name + 1 == ''", &["string", "int"]),
        ("pods", "!object.metadata.name", &["string"]),
        ("pods", "true && object.spec.?hostNetwork", &["optional"]),
        ("pods", "object.spec.containers.all(c, c.name)", &["string"]),
        ("pods", "object.spec.containers['main'].name == ''", &["string"]),
        ("pods", "atLeast(object.metadata.name, 1)", &["string", "int"]),
        ("pods", "phase(object.spec) == ''", &["`status`"]),
        ("pods", "label(object, 1) == ''", &["int"]),
        ("pods", "label(object.metadata, 'a') == ''", &["`metadata`"]),
        ("pods", "!isTrue(object, true)", &["bool"]),
        ("pods", "size(related.nodes(1)) == 0", &["int"]),
        ("pods", "size(related.nodes(object.spec.?nodeName)) == 0", &["optional"]),
    ]);
}

#[test]
fn each_place_that_takes_an_expression_is_checked_and_needs_its_own_type() {
    let (slip, optional) = ("object.metadata.nme", "object.metadata.?name");
    let hold = |when: &str, until: &str| json!({"unless": [{"reason": "held", "when": when, "until": until}]});
    let pod = json!({"spec": {"template": {"spec": {"containers": [{"name": "c", "image": "c"}]}}}});
    let rules = [
        (json!({"when": "object.metadata.name"}), vec!["rules[0].when", "bool"]),
        (json!({"when": "object.spec.?hostNetwork"}), vec!["rules[0].when", "optional"]),
        (json!({"due": "object.metadata.creationTimestamp"}), vec!["rules[0].due", "timestamp"]),
        (json!({"due": "duration('1h')"}), vec!["rules[0].due", "timestamp"]),
        (json!({"due": "parseTime(label(object, 'end'))"}), vec!["rules[0].due", "optional"]),
        (hold("label(object, 'keep')", "created(object)"), vec!["unless[0].when", "bool"]),
        (hold("label(object, 'keep') == true", "created(object)"), vec!["unless[0].when", "string"]),
        (hold("object.?status.phaze.orValue('') == 'Running'", "created(object)"), vec!["unless[0].when", "`phase`"]),
        (hold("true", "'2027-01-01T00:00:00Z'"), vec!["unless[0].until", "timestamp"]),
        (json!({"keep": {"newest": 1, "groupBy": slip}}), vec!["keep.groupBy", "`name`"]),
        (json!({"keep": {"newest": 1, "orderBy": slip}}), vec!["keep.orderBy", "`name`"]),
        (json!({"action": {"label": {"set": {"a": slip}}}}), vec!["label.set", "`name`"]),
        (json!({"action": {"annotate": {"set": {"a": optional}}}}), vec!["annotate.set", "optional"]),
        (
            json!({"action": {"patch": {"merge": format!("{{'spec': {{'nodeName': {optional}}}}}")}}}),
            vec!["merge", "optional"],
        ),
        (
            json!({"action": {"patch": {"merge": "{'spec': {'nodename': 'a'}}"}}}),
            vec!["merge", "did you mean `nodeName`?"],
        ),
        (json!({"action": {"patch": {"merge": "{'spec': {'priority': '1'}}"}}}), vec!["merge", "int", "string"]),
        (json!({"action": {"patch": {"merge": "['spec']"}}}), vec!["merge", "list"]),
        (json!({"action": {"createJob": {"template": pod, "env": {"A": optional}}}}), vec!["env", "optional"]),
        (
            json!({"action": {"cloudEvent": {"url": "https://a.test", "data": format!("[{optional}]")}}}),
            vec!["data", "optional"],
        ),
    ];
    let related = |field: &str, cel: &str| json!({"related": {"nodes": {"resources": ["nodes"], field: cel}}});
    let specs = [
        (related("when", "has(object.spec.nodeName)"), vec!["related.nodes.when", "`nodeName`"]),
        (related("when", "object.metadata.name"), vec!["related.nodes.when", "bool"]),
        (related("value", "{'zone': has(object.spec) ? 7 : 'a'}"), vec!["related.nodes.value", "int", "string"]),
        (related("key", slip), vec!["related.nodes.key", "`name`"]),
        (related("key", "object.metadata.labels"), vec!["related.nodes.key", "map"]),
        (related("value", &format!("{{'name': {optional}}}")), vec!["related.nodes.value", "optional"]),
        (json!({"lookups": {"probe": {"url": "", "query": {"a": slip}}}}), vec!["lookups.probe.query", "`name`"]),
        (
            json!({"params": {"a": 1}, "require": [{"that": "params.a != '0'", "message": "no"}]}),
            vec!["require[0]", "int"],
        ),
    ];
    let rules = rules.map(|(rule, words)| (job(&["pods"], rule, json!({})), words));
    let specs = specs.map(|(spec, words)| (job(&["pods"], json!({}), spec), words));
    assert_all_refused(&Desk::new(), "check job.yaml", rules.into_iter().chain(specs));
}

#[test]
fn a_mistake_in_a_variable_is_named_where_it_is_written() {
    for (name, cel, when) in
        [("phase", "object.status.phaze", "phase == ''"), ("phase(o)", "o.status.phaze", "phase(object) == ''")]
    {
        let job = job(&["pods"], json!({"when": when}), json!({"variables": {name: cel}}));
        Desk::new().write("job.yaml", job).refuses("check job.yaml", &["phase", "`phaze`", "did you mean `phase`?"]);
    }
}

#[test]
fn every_offline_command_refuses_what_only_the_schema_shows() {
    let desk = Desk::new();
    let case = json!({"name": "none", "at": "2027-01-10", "objects": crate::desk::objects(), "expect": {"old": "act"}});
    desk.write(
        "job.test.yaml",
        json!({"apiVersion": "sexton.dev/v1alpha1", "kind": "SextonTest", "cases": [case]}).to_string(),
    );
    desk.write("job.yaml", edited("object.data.state == 'finé'", "\"!has(object.date)\""));
    for command in
        ["rbac job.yaml", "test job.test.yaml", "plan job.yaml --from dump", "explain job.yaml cm/old --from dump"]
    {
        desk.refuses(command, &["job.yaml:16: ", "did you mean `data`?"]);
    }
}

#[test]
fn a_condition_that_can_be_right_is_accepted() {
    let rows = [
        ("pods", "object.?status.phase.orValue('') != 'Running' && object.status.phase != ''"),
        ("pods", "object.?status.phase != optional.of('Running') && object.?status.phase != optional.none()"),
        ("pods", "object.?status.phase.orValue('None') == 'None'"),
        ("pods", "object.status.phase.lowerAscii() == 'running' && object.status.phase.startsWith('Run')"),
        ("pods", "(params.flag ? object.status.phase : 'Gone') == 'Gone'"),
        ("pods", "object.status.phase != object.status.reason && object.status.reason == 'anything'"),
        ("pods", "dyn(object.metadata).deletionTimestamp == null && null != lookups.probe"),
        ("pods", "has(object.metadata.labels.anything) && 'a/b' in object.metadata.annotations"),
        ("pods", "object.metadata.?labels['a'].orValue('') == object.spec.nodeSelector[params.text]"),
        ("pods", "object['spec']['nodeName'] == '' && 'nodeName' in object.spec && object.spec[object.kind] == 1"),
        ("pods", "object.apiVersion == 'v1' && object.kind == 'Pod'"),
        ("pods", "object.spec.priority > 1.5 && object.spec.priority != 2u && 1.0 in [1, 2]"),
        ("pods", "object.spec.containers[0].livenessProbe.httpGet.port == 80"),
        ("pods", "object.spec.containers[0].livenessProbe.httpGet.port == 'http'"),
        ("pods", "quantity(object.spec.containers[0].resources.limits.memory) > quantity('1Gi')"),
        ("pods", "timestamp(object.status.startTime) - created(object) > duration('1h')"),
        ("pods", "condition(object, 'Ready').?status.orValue('') == 'True' && !condition(object, 'Mine').hasValue()"),
        ("pods", "object.spec.?volumes.orValue([]) == [] && object.metadata.?labels.orValue({}) == {}"),
        ("pods", "!has(object.?spec.affinity.orValue({}).nodeAffinity)"),
        ("pods", "size(object.spec.containers + object.spec.?ephemeralContainers.orValue([])) > 1"),
        ("pods", "object.metadata.labels.all(key, value, key != value)"),
        ("pods", "'%s has %d'.format([object.metadata.name, 1]) != ''"),
        ("pods", "atLeast(size(params.names), params.count) && atLeast('b', params.text)"),
        ("pods", "hasLabels(object, params.labels) && !(object.metadata.name in params.none)"),
        ("pods", "matchesSelector(object, {'matchLabels': {'a': 'b'}}) && ownedBy(object, 'Job')"),
        ("pods", "related.nodes(object.spec.nodeName).exists(node, node.ready && node.zone == 'a')"),
        ("pods", "type(object.metadata.name) == string"),
        ("pods", "dyn(object).?status.newField.orValue(0) == 1 && dyn(object.status.phase) != 'running'"),
        ("pods", "lookups.probe.any.depth[0] == 1 && lookups.probe.flag"),
        ("pods,deployments.apps", "has(object.spec.replicas) || has(object.spec.nodeName)"),
        ("pods,persistentvolumeclaims", "object.status.phase in ['Running', 'Bound']"),
        ("pods,cronjobs.batch,podtemplates", "has(podSpec(object).volumes) && 'a' in configMapNames(object)"),
        ("pods,widgets.example.test", "object.spec.anything == 1"),
        ("configmaps", "object.data.anything == '' && !owned(object)"),
        ("secrets", "object.type == 'example.test/mine' && size(base64.decode(object.data.key)) > 0"),
        ("poddisruptionbudgets.policy", "matchesSelector(object, object.spec.selector)"),
        ("services", "object.spec.ports.exists(port, port.targetPort in [8080, 'http'])"),
        ("controllerrevisions.apps", "has(object.data.spec.anything)"),
    ];
    assert_all_accepted(&Desk::new(), "check job.yaml", rows.map(|(resources, when)| job_when(resources, when)));
}

#[test]
fn a_json_result_may_mix_types_and_a_key_may_be_optional() {
    let mixed = "{'a': 1, 'b': [1, 'c', null], 'd': {'e': object.metadata.labels}, ?'f': object.spec.?nodeName}";
    let related = json!({"related": {"pods": {"resources": ["pods"], "key": "object.spec.?nodeName", "value": mixed}}});
    let merge = "{'metadata': {'labels': {'a': 'b', 'c': null}}, 'spec': {'activeDeadlineSeconds': has(object.status) ? null : 1}}";
    let actions = [json!({"patch": {"merge": merge}}), json!({"cloudEvent": {"url": "https://a.test", "data": mixed}})];
    let jobs = actions.map(|action| job(&["pods"], json!({"action": action}), related.clone()));
    assert_all_accepted(&Desk::new(), "check job.yaml", jobs);
}

#[test]
fn a_param_may_be_a_long_table_and_a_key_may_be_absent_in_one_branch() {
    let row = |number| json!({"phase": "Failed", "name": format!("pod-{number}"), "days": number});
    let when = "params.table.exists(row, object.status.phase == row.phase && row.days > 1)";
    let table =
        job(&["pods"], json!({"when": when}), json!({"params": {"table": (0..900).map(row).collect::<Value>()}}));
    let keys = ["has(object.spec) ? [object.metadata.name] : null", "has(object.spec) ? object.metadata.name : []"];
    let keyed =
        keys.map(|key| job(&["pods"], json!({}), json!({"related": {"pods": {"resources": ["pods"], "key": key}}})));
    assert_all_accepted(&Desk::new(), "check job.yaml", keyed.into_iter().chain([table]));
}

#[test]
fn check_says_what_it_could_not_check() {
    let unchecked = |resources: &str, when: &str| {
        let spec = if when.contains("lookups") { json!({"lookups": {"probe": {"url": ""}}}) } else { json!({}) };
        let job = job(&[resources], json!({"when": when}), spec);
        let printed = Desk::new().write("job.yaml", job).exits(0, "check job.yaml");
        assert!(printed.starts_with("tidy: ok\n"), "{printed}");
        printed.lines().filter_map(|line| line.strip_prefix("  not checked: ")).collect::<Vec<_>>().join("\n")
    };
    assert_eq!(unchecked("pods", "object.status.phase == 'Failed'"), "");
    for (resources, when, word) in [
        ("widgets.example.test", "object.spec.stale", "widgets.example.test"),
        ("widgets.example.test", "object.spec.stale", "--crd"),
        ("pods", "dyn(object).spec.stale", "dyn"),
        ("pods", "lookups.probe.stale", "probe"),
    ] {
        let lines = unchecked(resources, when);
        assert!(lines.contains(word), "expected {word:?} for {when} in: {lines}");
    }
}
