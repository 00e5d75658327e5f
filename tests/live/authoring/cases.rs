//! What `sexton test` says of cases that fail, and of files that are wrong.

use std::fs;

use testbed::{Output, scratch_dir};

use crate::SEXTON;

const CASES: &str = "\
apiVersion: sexton.dev/v1alpha1
kind: SextonTest
given:
  at: 2027-01-10T00:00:00Z
cases:
  - name: the old one goes
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: old, namespace: shop, creationTimestamp: 2027-01-01T00:00:00Z}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: new, namespace: shop}}
    expect:
      old: act
      new: {verdict: wait, rule: unused, due: 2027-01-11T00:00:00Z}
";

/// Tests a folder that has the cases as they are, and again with one edit.
async fn test_with(from: &str, to: &str) -> Output {
    assert!(CASES.contains(from), "{from}");
    let folder = scratch_dir();
    for (name, cases) in [("good", CASES.to_owned()), ("tidy", CASES.replacen(from, to, 1))] {
        fs::write(folder.join(format!("{name}.yaml")), super::job("shop")).unwrap();
        fs::write(folder.join(format!("{name}.test.yaml")), cases).unwrap();
    }
    SEXTON.offline(&["test", folder.to_str().unwrap()]).await
}

#[tokio::test]
async fn a_failing_case_shows_its_place_the_difference_and_each_rule() {
    let output = test_with("old: act", "old: hold in-use").await.exits(1).says("tidy.test.yaml:6: the old one goes");
    let output = output.says("expected verdict hold, got act").says("expected reason in-use, got none");
    output.says("rule flagged").says("related users: none").says("1 passed, 1 failed");
    test_with("01-11", "01-12").await.exits(1).says("expected due 2027-01-12T00:00:00Z, got 2027-01-11T00:00:00Z");
}

#[tokio::test]
async fn an_act_that_the_case_does_not_foresee_fails_it() {
    test_with("      old: act\n", "").await.exits(1).says("old: not under `expect`, but got act");
}

#[tokio::test]
async fn a_bad_file_of_cases_exits_2_with_its_name_and_line() {
    for (from, to, line, cause) in [
        ("SextonTest", "SextonTests", 2, "kind: SextonTest"),
        ("2027-01-10T00:00:00Z", "soon", 4, "given.at"),
        ("given:", "given:\n  expect: {old: hold}", 4, "in each case"),
        ("objects:", "object:", 7, "object"),
        ("    objects:", "    params: {age: 1d}\n    objects:", 7, "age"),
        ("    objects:", "    unreadable: [user]\n    objects:", 7, "no `user`"),
        ("kind: ConfigMap, ", "", 8, "needs an apiVersion and a kind"),
        ("old: act", "old: delete", 11, "not a verdict"),
        ("old: act", "olde: act", 11, "no such object"),
        ("rule: unused", "rules: unused", 12, "rules"),
    ] {
        test_with(from, to).await.exits(2).says(&format!("tidy.test.yaml:{line}:")).says(cause);
    }
}
