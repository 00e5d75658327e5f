//! Gives the same kubeconfigs to kubectl and to Sexton.

use futures::{StreamExt, stream};
use testbed::{Output, Tool};

use super::{Kubeconfig, harmless_job, sexton};

pub struct Case {
    name: String,
    file: String,
    variables: Vec<(&'static str, String)>,
    /// What Sexton says, if both must fail.
    refusal: Option<&'static str>,
}

impl Case {
    pub fn connects(name: &str, config: Kubeconfig) -> Self {
        Self::file_connects(name, config.save())
    }

    pub fn file_connects(name: &str, file: String) -> Self {
        Self { name: name.into(), file, variables: Vec::new(), refusal: None }
    }

    pub fn refused(name: &str, config: Kubeconfig, words: &'static str) -> Self {
        Self { refusal: Some(words), ..Self::connects(name, config) }
    }

    pub fn with(mut self, variable: &'static str, value: &str) -> Self {
        self.variables.push((variable, value.into()));
        self
    }

    pub async fn kubectl_fault(&self) -> Option<String> {
        let mut command = Tool::KUBECTL.command();
        command.args(["get", "--raw=/api/v1/namespaces?limit=1"]).env("KUBECONFIG", &self.file);
        command.env_remove("NO_PROXY").env_remove("no_proxy").envs(self.variables.clone());
        let output = Output::of(command).await;
        ((output.code == Some(0)) != self.refusal.is_none())
            .then(|| format!("kubectl, {}: {}", self.name, output.stderr))
    }

    pub async fn sexton_fault(&self) -> Option<String> {
        let mut command = sexton(&self.file, &["plan", &harmless_job()]);
        command.envs(self.variables.clone());
        let output = Output::of(command).await;
        let is_right = self
            .refusal
            .map_or(output.code == Some(0), |words| output.code == Some(1) && output.stderr.contains(words));
        (!is_right).then(|| format!("sexton, {}: exit {:?}: {}", self.name, output.code, output.stderr))
    }
}

pub async fn assert_both_agree(cases: impl IntoIterator<Item = Case>) {
    let outcomes = stream::iter(cases).map(async |case| [case.kubectl_fault().await, case.sexton_fault().await]);
    let faults: Vec<_> =
        outcomes.buffer_unordered(6).flat_map(stream::iter).filter_map(std::future::ready).collect().await;
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
