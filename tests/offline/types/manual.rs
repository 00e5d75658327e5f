//! The checker accepts every job, and every part of one, that the README and the docs show.

use std::fs;
use std::path::Path;

use regex::Regex;
use serde_json::{Value, json};

use super::job;
use crate::desk::Desk;

/// A whole job for a YAML block, unless the block shows something else, such as the chart's values.
fn as_job(block: &str) -> Option<String> {
    let shown: Value = serde_saphyr::from_str(block).ok()?;
    if shown["kind"] == "SextonJob" {
        return Some(block.to_owned());
    }
    let mut spec = shown.get("spec").unwrap_or(&shown).clone();
    if !["rules", "variables", "related", "lookups", "target"].iter().any(|key| spec.get(key).is_some()) {
        return None;
    }
    for (rule, number) in spec.get_mut("rules").and_then(Value::as_array_mut).into_iter().flatten().zip(0..) {
        let rule = rule.as_object_mut().unwrap();
        rule.entry("name").or_insert(json!(format!("rule-{number}")));
        rule.entry("action").or_insert(json!({"delete": {}}));
    }
    Some(job(&["pods"], json!({}), spec))
}

#[test]
fn every_job_in_the_manual_passes_the_check() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let blocks = Regex::new("(?s)```yaml\n(.*?)```|<<'?EOF'?\n(.*?)\nEOF").unwrap();
    let (desk, mut count) = (Desk::new(), 0);
    for page in pages.chain([root.join("README.md")]).filter(|page| page.extension().is_some_and(|end| end == "md")) {
        let text = fs::read_to_string(&page).unwrap();
        for job in blocks.captures_iter(&text).filter_map(|block| as_job(block.extract::<1>().1[0])) {
            let (code, printed) = desk.write("job.yaml", &job).run("check job.yaml");
            assert_eq!(code, Some(0), "{}: {printed}\n{job}", page.display());
            count += 1;
        }
    }
    assert!(count >= 6, "only {count} jobs were found");
}
