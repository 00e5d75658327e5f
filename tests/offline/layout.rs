//! The order of the modules that `docs/architecture.md` states.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

#[test]
fn a_module_imports_only_from_those_above_it_in_the_architecture() {
    let page = fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let row = Regex::new(r"(?m)^\| `([a-z]+)` \|").unwrap();
    let modules: Vec<_> = row.captures_iter(&page).map(|row| row[1].to_owned()).collect();
    let folders = fs::read_dir(format!("{ROOT}/src")).unwrap().filter(|entry| entry.as_ref().unwrap().path().is_dir());
    assert_eq!(modules.len(), folders.count());
    let import = Regex::new(r"crate::(\w+)").unwrap();
    for (place, module) in modules.iter().enumerate() {
        for file in files(Path::new(&format!("{ROOT}/src/{module}"))) {
            for imported in import.captures_iter(&fs::read_to_string(&file).unwrap()) {
                assert!(modules[..=place].contains(&imported[1].to_owned()), "{} has {}", file.display(), &imported[0]);
            }
        }
    }
}
