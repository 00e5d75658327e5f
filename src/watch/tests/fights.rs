//! What is a fight, and what is not.

use super::*;

#[test]
fn an_object_that_keeps_coming_back_is_contested_for_up_to_five_minutes() {
    let mut watch = Watch::new(DELETE);
    let (mut write, mut times) = (only_write(watch.list(0, &[stale("a")])), Vec::new());
    while times.len() < 15 {
        times.push(watch.now.time.timestamp());
        watch.succeed(write);
        watch.receive(Event::Deleted(stale("a")));
        let mut commands = watch.receive(Event::Changed(stale("a")));
        if commands.is_empty() {
            assert_eq!(watch.counts(), "1 hold (contested)");
            let (_, read) = watch.wait(1000);
            commands = watch.answer_read(read, stale("a"));
        }
        write = only_write(commands);
    }
    assert_eq!(times, [0, 0, 0, 0, 2, 6, 14, 30, 62, 126, 254, 510, 810, 1110, 1410]);

    watch.succeed(write);
    watch.receive(Event::Deleted(stale("a")));
    watch.wait(360);
    let write = only_write(watch.receive(Event::Changed(stale("a"))));
    watch.succeed(write);
    only_write(watch.receive(Event::Changed(stale("a"))));
}

/// Plays the API server for a job that labels or deletes one pod, and counts the writes until none is sent.
struct Server {
    watch: Watch,
    pod: Value,
    version: u32,
}

impl Server {
    fn new(spec: &str) -> Self {
        let mut watch = Watch::new(spec);
        (0..=watch.pods).for_each(|feed| drop(watch.list(feed, &[])));
        let pod = json!({"metadata": {"namespace": "apps", "name": "a", "uid": "a", "labels": {}}, "spec": {}});
        Self { watch, pod, version: 0 }
    }

    fn change(&mut self, change: impl FnOnce(&mut Value)) -> Vec<Command> {
        change(&mut self.pod);
        self.version += 1;
        self.pod["metadata"]["resourceVersion"] = self.version.to_string().into();
        self.watch
            .receive(Event::Changed(Object::parse(&built_in("pods"), self.pod.to_string().into(), false).unwrap()))
    }

    /// A pod that is deleted is made again at once, with no labels.
    fn serve(&mut self, mut commands: Vec<Command>) -> usize {
        let mut writes = 0;
        while !commands.is_empty() && writes < 100 {
            let Write(key, mut decided, place) = only_write(commands);
            let (intent, next) = (decided.decision.intent.take().unwrap(), (self.version + 1).to_string());
            let patch = if let Change::MergePatch(patch) = intent.change() { Some(patch) } else { None };
            let written = patch.map_or(Written::Done, |_| Written::Patched(next.clone()));
            self.watch.decider.store.wrote(&self.watch.decider.job, &intent, &written, self.watch.now.time);
            self.watch.step(Input::Finished { key, place, result: Finished::Written(decided) });
            commands = self.change(|pod| match patch.and_then(|patch| patch["metadata"]["labels"].as_object()) {
                Some(labels) => pod["metadata"]["labels"].as_object_mut().unwrap().extend(labels.clone()),
                None => pod["metadata"] = json!({"namespace": "apps", "name": "a", "uid": next, "labels": {}}),
            });
            writes += 1;
        }
        writes
    }

    fn change_and_serve(&mut self, change: impl FnOnce(&mut Value)) -> usize {
        let commands = self.change(change);
        self.serve(commands)
    }
}

fn label_rule(key: &str) -> String {
    format!(
        "- {{name: {key}, when: \"label(object, '{key}') == ''\", action: {{label: {{set: {{{key}: \"'1'\"}}}}}}}}\n"
    )
}

#[test]
fn a_fight_of_several_steps_and_a_job_that_fights_itself_are_contested() {
    let label_then_delete = label_rule("a") + "- {name: last, when: true, action: {delete: {}}}";
    let counter = r#"- {name: n, when: true, action: {label: {set: {n: "int('0' + label(object, 'n')) + 1"}}}}"#;
    for rules in [&label_then_delete, counter] {
        let mut server = Server::new(&format!("rules:\n{rules}"));
        let writes = server.change_and_serve(|_| {});
        assert!(writes <= 10 && server.watch.counts() == "1 hold (contested)", "{writes} writes for {rules}");
    }
    let mut server = Server::new(&format!("rules:\n{}{}", label_rule("a"), label_rule("b")));
    let writes: usize = (0..20).map(|_| server.change_and_serve(|pod| pod["metadata"]["labels"] = json!({}))).sum();
    assert!(writes <= 10, "{writes} writes");
}

#[test]
fn rules_that_follow_a_fact_or_a_user_or_each_other_are_not_contested() {
    let mut server = Server::new(&format!("rules:\n{}", ["a", "b", "c", "d", "e"].map(label_rule).concat()));
    assert_eq!(server.change_and_serve(|_| {}), 5);

    let mut server = Server::new("rules: [{name: copy, when: true, action: {label: {set: {n: object.spec.n}}}}]");
    assert!((0..20).all(|n| server.change_and_serve(|pod| pod["spec"]["n"] = json!(n % 2)) == 1));

    let mut server = Server::new(
        "related: {users: {resources: [pods]}}
rules: [{name: count, when: true, action: {label: {set: {n: 'size(related.users())'}}}}]",
    );
    server.change_and_serve(|_| {});
    for event in [Event::Changed, Event::Deleted].into_iter().cycle().take(20) {
        let commands = server.watch.step(Input::Events(vec![(0, event(stale("user")))]));
        assert_eq!(server.serve(commands), 1);
    }
}
