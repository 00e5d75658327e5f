//! `plan` says when approval will be needed, and `once` asks on a terminal.

use std::fs::File;

use serde_json::json;
use testbed::{Output, scratch_file};

use super::scene::Scene;
use crate::SEXTON;

const QUESTION: &str = "Go on? [y/N]";

/// Runs `sexton once ARGS` in a shell on a terminal, on which `typed` is typed.
async fn once_on_a_terminal(scene: &Scene, args: &str, typed: &str) -> Output {
    let line = format!("'{}' once {args}", env!("CARGO_BIN_EXE_sexton"));
    let mut script = testbed::command("script");
    script.args(["--quiet", "--return", "--command", &line, "/dev/null"]);
    script.env("KUBECONFIG", &scene.proxy.user().kubeconfig).env("TERM", "xterm").env("SHELL", "/bin/sh");
    script.stdin(File::open(scratch_file("typed", typed)).unwrap());
    Output::of(script).await
}

#[tokio::test]
async fn plan_ends_with_the_count_and_the_revision_and_its_verdicts_stay() {
    let scene = Scene::new().await;
    scene.add("tidy", json!({})).await;
    let (file, revision) = (scene.file("tidy"), scene.revision("tidy").await);
    let plan =
        async |args: &[&str]| SEXTON.output(scene.proxy.user(), &[&["plan", &file], args].concat()).await.exits(0);
    let assert_notice = |text: &str| {
        let last = text.lines().last().unwrap_or_default();
        assert!(["approval", "3 ", &revision].iter().all(|word| last.contains(word)), "{text}");
    };

    assert_notice(&plan(&[]).await.stdout);
    let as_json = plan(&["-ojson"]).await;
    assert_notice(&as_json.stderr);
    assert_eq!(Vec::from_iter(as_json.json_lines().iter().map(|line| &line["verdict"])), ["act"; 3]);

    scene.widgets.delete("tidy-000").await;
    let within = plan(&[]).await;
    assert!(!within.to_string().contains("approval"), "{within}");
    assert_eq!(scene.deletes(), [""; 0]);
}

#[tokio::test]
async fn on_a_terminal_once_goes_on_only_after_a_yes() {
    let scene = Scene::new().await;
    scene.add("many", json!({})).await;
    scene.seed_stale("few", 2).await;
    scene.write("few", json!({}));
    let many = format!("'{}'", scene.file("many"));

    // The last of these ends the input with no answer.
    for typed in ["n\n", "\n", "yesterday\n", "\x04"] {
        once_on_a_terminal(&scene, &many, typed).await.exits(1).says(QUESTION).says("3 ").says("many-000");
    }
    once_on_a_terminal(&scene, &format!("{many} >/dev/null 2>&1"), "n\n").await.exits(1).says(QUESTION);
    assert_eq!(scene.deletes(), [""; 0]);

    let both = once_on_a_terminal(&scene, &format!("{many} '{}'", scene.file("few")), "n\n").await.exits(1);
    assert_eq!(both.stdout.matches(QUESTION).count(), 1, "{both}");
    assert_eq!([scene.left("many").await, scene.left("few").await], [3, 0]);

    for typed in ["y\n", "yes\n"] {
        once_on_a_terminal(&scene, &many, typed).await.exits(0).says(QUESTION);
        assert_eq!(scene.left("many").await, 0);
        scene.seed_stale("many", 3).await;
    }
}

#[tokio::test]
async fn once_does_not_ask_with_yes_or_where_nobody_could_answer() {
    let scene = Scene::new().await;
    for (job, rest) in [("yes", "--yes"), ("deaf", "</dev/null")] {
        scene.add(job, json!({})).await;
        let output = once_on_a_terminal(&scene, &format!("'{}' {rest}", scene.file(job)), "n\n").await.exits(0);
        assert!(!output.stdout.contains(QUESTION), "{output}");
        assert_eq!(scene.left(job).await, 0, "{output}");
    }

    scene.add("piped", json!({})).await;
    let once = async || SEXTON.output(scene.proxy.user(), &["once", &scene.file("piped")]).await.exits(0);
    let is_warning = |line: &str| line.contains("approv") && line.contains(" 3 ");
    let output = once().await;
    assert!(output.stderr.lines().any(is_warning), "{output}");
    assert_eq!((scene.left("piped").await, scene.listed("piped")), (0, 1));

    scene.seed_stale("piped", 2).await;
    let within = once().await;
    assert!(!within.stderr.contains("approv"), "{within}");
}
