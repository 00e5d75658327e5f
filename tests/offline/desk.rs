//! A folder with a clean job and dump, and the binary run in it under caps on memory and processor time.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

pub const JOB: &str = "\
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata:
  name: tidy
spec:
  params: {age: 1d}
  target:
    resources: [configmaps]
    namespaces: [shop]
    labelSelector: {matchLabels: {app: web}}
  triggers:
    schedule: 0 3 * * 1-5
    timeZone: Europe/Berlin
  rules:
    - name: old
      when: object.data.state == 'finé'
      due: timestamp(object.metadata.creationTimestamp) + duration(params.age)
      action: {delete: {}}
";

/// Processor time, unlike the clock, does not depend on how busy the machine is.
const CAPPED: &str = r#"ulimit -v 2000000 && ulimit -t 60 && exec "$0" "$@""#;

pub fn objects() -> [Value; 2] {
    [("old", "2027-01-01T00:00:00Z"), ("new", "2027-01-09T12:00:00Z")].map(|(name, created)| {
        let metadata =
            json!({"name": name, "namespace": "shop", "creationTimestamp": created, "labels": {"app": "web"}});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"state": "finé"}})
    })
}

pub fn list(items: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items, "metadata": {"resourceVersion": ""}})
}

pub fn job() -> Value {
    serde_saphyr::from_str(JOB).unwrap()
}

pub fn edited(from: &str, to: &str) -> String {
    assert!(JOB.contains(from), "the job has no `{from}`");
    JOB.replacen(from, to, 1)
}

pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.write("job.yaml", JOB).write("dump", list(&objects()).to_string());
        desk
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// The command's exit code, and all that it printed.
    pub fn run(&self, command: &str) -> (Option<i32>, String) {
        let mut shell = Command::new("sh");
        shell.args(["-c", CAPPED, env!("CARGO_BIN_EXE_sexton")]).args(command.split(' ')).current_dir(&self.0);
        let output = shell.output().unwrap();
        (output.status.code(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
    }

    /// All that the command printed, once it has exited with `code`.
    #[track_caller]
    pub fn exits(&self, code: i32, command: &str) -> String {
        let (actual, printed) = self.run(command);
        assert_eq!(actual, Some(code), "{command}: {printed:.1000}");
        printed
    }

    #[track_caller]
    pub fn refuses(&self, command: &str, words: &[&str]) {
        let printed = self.exits(2, command);
        assert!(words.iter().all(|word| printed.contains(word)), "expected {words:?} in: {printed:.1000}");
    }
}

#[track_caller]
pub fn assert_refused(job: impl AsRef<[u8]>, words: &[&str]) {
    Desk::new().write("job.yaml", job).refuses("check job.yaml", words);
}
