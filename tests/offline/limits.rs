//! Input past a limit of docs/limits.md is refused within the caps of the desk.

use serde_json::{Map, Value, json};

use crate::desk::{Desk, JOB, assert_refused, job, list, objects};

fn job_with(key: &str, value: Value) -> Value {
    let mut job = job();
    job["spec"][key] = value;
    job
}

fn condition(when: &str) -> String {
    let mut job = job_with("params", json!({"age": "1d", "long": "x".repeat(500_000)}));
    job["spec"]["rules"][0]["when"] = when.into();
    job.to_string()
}

#[test]
fn a_file_that_is_too_large_or_endless_is_refused() {
    assert_refused(JOB.to_owned() + &"#".repeat(4 << 20), &["job.yaml", "4 MiB"]);
    Desk::new().refuses("plan job.yaml --from /dev/zero", &["/dev/zero", "256 MiB"]);
}

#[test]
fn deep_nesting_is_refused() {
    for level in ["[", "{a: ", "- "] {
        assert_refused(level.repeat(100_000), &["job.yaml:1: ", "limit"]);
    }
}

#[test]
fn aliases_cannot_multiply_a_file() {
    let long = "x".repeat(500_000);
    let levels = (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    for (file, cause) in [
        ("a0: &a0 x\n".to_owned() + &levels.collect::<String>(), "too large"),
        (format!("a: &a {long}\nb: [{}]", "*a,".repeat(9000)), "too large"),
        (format!("a: &a {{k: {long}}}\nb: {{<<: [{}]}}", "*a,".repeat(9000)), "too large"),
        (format!("---\na: &a {}\nb: [{}]\n", &long[..4000], "*a,".repeat(1000)).repeat(100), "aliases"),
    ] {
        assert_refused(file, &["job.yaml:", cause]);
    }
}

#[test]
fn a_param_cannot_multiply_a_job() {
    let mut job = job_with("params", json!({"long": "x".repeat(100_000)}));
    job["spec"]["target"]["namespaces"] = vec!["${params.long}"; 20_000].into();
    assert_refused(job.to_string(), &["spec.target.namespaces[", "at most 1 MiB"]);
}

#[test]
fn rules_variables_and_jobs_load_up_to_their_limit_and_no_further() {
    let rule = |n| json!({"name": format!("r{n}"), "when": "true", "action": {"delete": {}}});
    let rules = |count| job_with("rules", (0..count).map(rule).collect());
    let variable = |n| (format!("v{n}"), "1".into());
    let variables = |count| job_with("variables", (0..count).map(variable).collect::<Map<_, _>>().into());
    let named = |n| {
        let mut job = rules(1);
        job["metadata"]["name"] = format!("j{n}").into();
        job
    };
    let jobs = |count| list(&(0..count).map(named).collect::<Vec<_>>());
    let files: [(&dyn Fn(usize) -> Value, _); 3] = [(&rules, 100), (&variables, 1000), (&jobs, 1000)];
    for (file, most) in files {
        Desk::new().write("job.yaml", file(most).to_string()).exits(0, "check job.yaml");
        assert_refused(file(most + 1).to_string(), &["job.yaml:1: ", &format!("at most {most} ")]);
    }
}

#[test]
fn a_long_or_deep_expression_is_refused() {
    assert_refused(condition(&"true && ".repeat(3000)), &["spec.rules[0].when", "16384 bytes"]);
    for when in [
        "1".to_owned() + &"+1".repeat(8000),
        "object".to_owned() + &".a".repeat(8000),
        "[1]".to_owned() + &".map(a,a)".repeat(1700),
        "true?true:".repeat(1600) + "true",
        "(".repeat(8000) + "1" + &")".repeat(8000),
    ] {
        assert_refused(condition(&when), &["spec.rules[0].when", "at most 48 deep"]);
    }
    let chain = (0..900).map(|n| (format!("v{n}"), format!("v{}", n + 1).into())).collect::<Map<_, _>>();
    assert_refused(job_with("variables", chain.into()).to_string(), &["spec.variables.v", "at most 32 deep"]);
}

#[test]
fn costly_constants_are_refused_at_load() {
    for when in [format!("[{}] == []", "params.long,".repeat(1300)), "object.a == params.long || ".repeat(500) + "true"]
    {
        assert_refused(condition(&when), &["spec.rules[0].when", "too costly"]);
    }
    assert_refused(condition("'%.2000000000f'.format([1.0]) == ''"), &["spec.rules[0].when", "format()"]);
}

#[test]
fn a_costly_expression_fails_for_its_object_alone() {
    let mut objects = objects();
    objects[0]["data"]["state"] = "x".repeat(500_000).into();
    for when in [
        "S.split('').all(a, S.split('').size() > 0)".to_owned(),
        "S.replace('', S) != ''".to_owned(),
        "S.indexOf(S.substring(size(S) / 2) + 'y') < 0".to_owned(),
        "!S.matches('(x{1,90}){1,90}y')".to_owned(),
        "S.findAll('x.*y|x').size() >= 0".to_owned(),
        format!("cel.bind(s, S, [{}].size() > 0)", "s,".repeat(7000)),
    ] {
        let desk = Desk::new();
        desk.write("job.yaml", condition(&when.replace('S', "object.data.state")));
        let plan = desk
            .write("dump", list(&objects).to_string())
            .exits(1, "plan job.yaml --from dump --at 2027-01-10 -o json");
        for expected in [r#""old","verdict":"error""#, "too costly", r#""new","verdict":"wait""#] {
            assert!(plan.contains(expected), "{when:.80}: {plan}");
        }
    }
}
