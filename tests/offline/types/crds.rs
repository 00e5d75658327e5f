//! The schemas of custom resources, from `check --crd`.

use serde_json::{Value, json};

use super::{assert_all_accepted, assert_all_refused, job_when};
use crate::desk::{Desk, list};

const GADGETS: &str = "gadgets.example.test";
const CHECK: &str = "check job.yaml --crd crd.yaml";
const CRD: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gadgets.example.test
spec:
  group: example.test
  scope: Namespaced
  names: {plural: gadgets, kind: Gadget}
  versions:
    - name: v1beta1
      served: true
      storage: false
      schema:
        openAPIV3Schema:
          type: object
          properties:
            formerly: {type: string}
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            metadata: {type: object}
            spec:
              type: object
              properties:
                size: {type: integer}
                ratio: {type: number}
                mode: {type: string, enum: [Fast, Slow]}
                port: {x-kubernetes-int-or-string: true}
                parts:
                  type: array
                  items:
                    type: object
                    properties:
                      spare: {type: boolean}
                weights:
                  type: object
                  additionalProperties: {type: integer}
                extra:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    known: {type: integer}
";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("crd.yaml", CRD);
    desk
}

#[test]
fn a_crd_gives_the_fields_their_types_and_their_values() {
    let rows = [
        ("!has(object.spec.sise)", "did you mean `size`?"),
        ("object.spec.size != '0'", "int"),
        ("object.spec.mode != 'fast'", "did you mean `Fast`?"),
        ("object.spec.parts.all(part, !has(part.spar))", "did you mean `spare`?"),
        ("object.spec.weights.any != '0'", "int"),
        ("object.spec.extra.known != '0'", "int"),
        ("!has(object.metadata.lables)", "did you mean `labels`?"),
    ];
    assert_all_refused(&desk(), CHECK, rows.map(|(when, word)| (job_when(GADGETS, when), vec![word])));
    let right = [
        "object.spec.size > object.spec.ratio && object.spec.mode in ['Fast', '']",
        "object.spec.port == 80 || object.spec.port == 'http'",
        "object.spec.extra.any.depth == object.spec.weights.any",
        "object.kind == 'Gadget' && label(object, 'a') == object.metadata.name",
    ];
    assert_all_accepted(&desk(), CHECK, right.map(|when| job_when(GADGETS, when)));
}

#[test]
fn the_version_that_a_job_names_gives_the_schema() {
    let (old, new) = ("gadgets.v1beta1.example.test", "gadgets.v1.example.test");
    assert_all_accepted(&desk(), CHECK, [job_when(old, "has(object.formerly)")]);
    let wrong = [
        (job_when(old, "has(object.spec)"), vec!["`spec`"]),
        (job_when(new, "has(object.formerly)"), vec!["`formerly`"]),
    ];
    assert_all_refused(&desk(), CHECK, wrong);
}

#[test]
fn check_says_when_a_job_reads_fields_that_the_schema_leaves_open() {
    let printed = desk().write("job.yaml", job_when(GADGETS, "object.spec.extra.stale")).exits(0, CHECK);
    let is_named = printed.lines().any(|line| line.starts_with("  not checked: ") && line.contains("unknown fields"));
    assert!(is_named && !printed.contains("--crd"), "{printed}");
}

#[test]
fn a_crd_is_found_among_documents_in_a_list_in_a_folder_and_beside_others() {
    let crd: Value = serde_saphyr::from_str(CRD).unwrap();
    let other = CRD.replace("adget", "izmo");
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "operator"}});
    let desk = desk();
    desk.write("job.yaml", job_when(GADGETS, "!has(object.spec.sise)")).write("other.yaml", &other);
    desk.write("bundle.yaml", format!("---\n{namespace}\n---\n{other}---\n{CRD}---\n"));
    desk.write("list.json", list(&[crd]).to_string());
    desk.write("windows.yaml", format!("\u{feff}{}", CRD.replace('\n', "\r\n")));
    desk.write("folder/a.yaml", &other).write("folder/b.yml", CRD).write("folder/README.md", "[");
    for paths in ["bundle.yaml", "list.json", "windows.yaml", "folder", "crd.yaml --crd other.yaml"] {
        desk.refuses(&format!("check job.yaml --crd {paths}"), &["did you mean `size`?"]);
    }
}

#[test]
fn a_file_that_gives_no_crd_is_refused_by_its_name() {
    let desk = desk();
    desk.write("empty.yaml", "")
        .write("broken.yaml", "spec: [")
        .write("cut.yaml", CRD.split("  versions").next().unwrap());
    for path in ["absent.yaml", "empty.yaml", "broken.yaml", "cut.yaml", "dump"] {
        desk.refuses(&format!("check job.yaml --crd {path}"), &[path]);
    }
}
