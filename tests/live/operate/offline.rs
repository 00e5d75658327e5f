//! `completions`, `jobs` and `builtin:NAME`.

use std::fs;

use testbed::{Output, command, scratch_dir, scratch_file};

use crate::SEXTON;

#[tokio::test]
async fn bash_completes_a_command_and_other_shells_get_a_script() {
    let script = scratch_file("sexton.bash", SEXTON.offline(&["completions", "bash"]).await.exits(0).stdout);
    let complete = r#". "$0"; COMP_WORDS=(sexton tri) COMP_CWORD=1; _sexton sexton tri sexton; echo "${COMPREPLY[@]}""#;
    let mut bash = command("bash");
    bash.args(["-c", complete, &script]);
    assert_eq!(Output::of(bash).await.exits(0).stdout, "trigger\n");
    for shell in ["zsh", "fish"] {
        SEXTON.offline(&["completions", shell]).await.exits(0).says("leader-election-lease-name");
    }
    SEXTON.offline(&["completions", "cmd"]).await.exits(2).says("bash");
}

#[tokio::test]
async fn every_shipped_job_is_listed_and_printed_and_works_by_name_away_from_the_checkout() {
    let list = SEXTON.offline(&["jobs"]).await.exits(0);
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/jobs")).unwrap().map(|entry| entry.unwrap().path());
    let files = Vec::from_iter(files.filter(|path| path.is_file() && !path.to_string_lossy().contains(".test.")));
    assert!(!files.is_empty());
    for file in files {
        let name = file.file_stem().unwrap().to_str().unwrap();
        let row = list.stdout.lines().find(|row| row.split(' ').next() == Some(name));
        assert!(row.is_some_and(|row| row.ends_with('.')), "{name} has no description\n{list}");
        assert_eq!(SEXTON.offline(&["jobs", name]).await.exits(0).stdout, fs::read_to_string(&file).unwrap());

        let builtin = format!("builtin:{name}");
        let mut check = SEXTON.command(&["check", &builtin]);
        check.current_dir(scratch_dir());
        Output::of(check).await.exits(0).says(name);
        assert_eq!(SEXTON.rbac(&[&builtin]).await, SEXTON.rbac(&[file.to_str().unwrap()]).await);
    }
    SEXTON.offline(&["jobs", "force-detatch"]).await.exits(2).says("force-detach");
    SEXTON.offline(&["check", "builtin:force-detatch"]).await.exits(2).says("force-detach");
}
