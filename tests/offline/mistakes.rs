//! What is wrong or ambiguous exits 2, and names its place and cause.

use crate::desk::{Desk, JOB, assert_refused, edited};

#[test]
fn a_mistake_in_a_job_is_named_with_its_line_and_cause() {
    for (from, to, line, cause) in [
        ("namespaces:", "namespace:", 9, "did you mean `namespaces`?"),
        ("delete:", "delet:", 18, "did you mean `delete`?"),
        ("object.data", "objet.data", 16, "unknown variable `objet`"),
        ("timestamp(", "timestmp(", 17, "unknown function `timestmp`"),
        ("params.age", "params.aeg", 17, "unknown param `aeg`"),
        ("[shop]", "['${params.where}']", 9, "unknown param `where`"),
        ("Europe/Berlin", "Europe/Berln", 13, "Europe/Berln"),
        ("params.age", "'6months'", 17, "duration('6months'): not a duration"),
        ("1d", "6months", 17, "params.age is '6months'"),
        ("0 3 *", "0 0 3 *", 12, "has 6 fields"),
        ("  rules:", "  limits: {rate: 0}\n  rules:", 14, "spec.limits.rate"),
        ("[shop]", "[]", 9, "the list is empty"),
        ("== 'finé'", "= 'finé'", 16, "not valid CEL"),
        ("  rules:", "  params: {}\n  rules:", 14, "duplicate"),
        ("  name: tidy", "\tname: tidy", 4, "tab"),
        ("v1alpha1", "v1", 1, "expected sexton.dev/v1alpha1"),
    ] {
        assert_refused(edited(from, to), &[&format!("job.yaml:{line}: "), cause]);
    }
}

#[test]
fn an_empty_selector_never_means_everything() {
    for key in ["labelSelector", "namespaceSelector"] {
        for empty in ["", "{}", "''", "null", "{matchLabels: {}}", "{matchLabels: }", "{matchExpressions: []}"] {
            let job = edited("labelSelector: {matchLabels: {app: web}}", &format!("{key}: {empty}"));
            assert_refused(job, &[&format!("job.yaml:10: spec.target.{key}")]);
        }
    }
    let job = edited("{app: web}", "'${params.labels}'").replace("age: 1d", "age: 1d, labels: {app: web}");
    Desk::new().write("job.yaml", job).refuses("check job.yaml --set labels={}", &["job.yaml:10: ", "is empty"]);
}

#[test]
fn two_jobs_with_one_name_are_refused_with_both_files() {
    let words = ["copy.yaml:4: ", "two jobs are named `tidy`", "job.yaml"];
    Desk::new().write("copy.yaml", JOB).refuses("check job.yaml copy.yaml", &words);
}

#[test]
fn a_path_without_a_job_is_refused() {
    let desk = Desk::new();
    desk.write("folder/README.md", "").write("empty.yaml", "# later\n");
    desk.refuses("check job.yaml folder", &["folder: there is no job here"]);
    desk.refuses("check empty.yaml", &["empty.yaml: there is no job here"]);
    desk.refuses("check absent.yaml", &["absent.yaml: No such file"]);
}

#[test]
fn a_setting_that_fits_no_param_is_refused() {
    Desk::new().refuses("check job.yaml --set agee=2d", &["--set", "did you mean `age`?"]);
    Desk::new().refuses("check job.yaml --set age=[2d]", &["--set", "`age` is text"]);
}

#[test]
fn a_dump_that_is_a_table_or_cut_short_is_refused() {
    for dump in ["NAME   DATA   AGE\nold    1      9d\n", r#"{"kind": "List", "items": [{"kind": "#] {
        Desk::new().write("dump", dump).refuses("plan job.yaml --from dump", &["dump:"]);
    }
}
