//! Ordinary users, so that each replica and test has its own name in the audit log.

use std::process::Command;
use std::sync::Mutex;

use http::Method;
use serde_json::{Value, json};

use crate::{ControlPlane, Tool, eventually, scratch_file, unique};

/// The group that is bound to `cluster-admin`. Unlike `system:masters`, flow control applies to it.
pub(crate) const PRIVILEGED_GROUP: &str = "testbed:privileged";
const RBAC: &str = "rbac.authorization.k8s.io/v1";
/// The API server reads its tokens once, so all users are made ahead.
const POOL_SIZE: usize = 2000;

/// An identity, and a kubeconfig that uses it.
#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    pub token: String,
    /// The path of the kubeconfig.
    pub kubeconfig: String,
}

impl User {
    pub(crate) fn new(name: &str, token: &str, cluster: &Value) -> Self {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "testbed", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "testbed", "context": {"cluster": "testbed", "user": name}}],
            "current-context": "testbed",
        });
        Self {
            name: name.to_owned(),
            token: token.to_owned(),
            kubeconfig: scratch_file("kubeconfig", format!("{config:#}")),
        }
    }

    /// A command that runs `tool` as this user.
    pub fn tool(&self, tool: Tool, args: &[&str]) -> Command {
        let mut command = tool.command();
        command.env("KUBECONFIG", &self.kubeconfig).args(args);
        command
    }
}

pub(crate) struct Users {
    cluster: Value,
    secret: String,
    admin: User,
    taken: Mutex<usize>,
}

impl Users {
    pub(crate) fn new(server: String, certificate: String) -> Self {
        let cluster = json!({"server": server, "certificate-authority": certificate});
        let secret = format!("{:032x}", fastrand::u128(..));
        let admin = User::new("admin", &format!("{secret}-admin"), &cluster);
        Self { cluster, secret, admin, taken: Mutex::new(0) }
    }

    pub(crate) fn admin(&self) -> &User {
        &self.admin
    }

    pub(crate) fn token_file(&self) -> String {
        let line = |name: &str, group: &str| format!("{}-{name},{name},{name},{group}\n", self.secret);
        let mut lines = line("admin", "system:masters");
        for number in 1..=POOL_SIZE {
            lines += &line(&format!("user-{number}"), PRIVILEGED_GROUP);
            lines += &line(&format!("limited-{number}"), "testbed:limited");
        }
        scratch_file("tokens.csv", lines)
    }

    fn take(&self, prefix: &str) -> User {
        let mut taken = self.taken.lock().unwrap();
        *taken += 1;
        assert!(*taken <= POOL_SIZE, "the pool of users is empty");
        let name = format!("{prefix}-{taken}");
        User::new(&name, &format!("{}-{name}", self.secret), &self.cluster)
    }
}

impl ControlPlane {
    /// A new ordinary user with the role `cluster-admin`.
    pub fn user(&self) -> User {
        self.servers.users.take("user")
    }

    /// A new ordinary user who may do only what these [`rule`]s allow.
    pub async fn user_with(&self, rules: &[Value]) -> User {
        let user = self.servers.users.take("limited");
        self.grant(&user, rules).await;
        user
    }

    /// A new ordinary user who holds only these roles. Each is followed by its binding, whose subject is replaced.
    pub async fn user_with_roles(&self, manifests: &[Value]) -> User {
        let user = self.servers.users.take("limited");
        for mut manifest in manifests.iter().cloned() {
            let namespace = manifest["metadata"]["namespace"].as_str().unwrap_or_default().to_owned();
            // As in `grant`, a right of no use shows when the authorizer has seen the role and its binding.
            let marker = format!("granted-in-{namespace}");
            manifest["metadata"]["name"] = json!(user.name);
            if let Some(rules) = manifest.get_mut("rules").and_then(Value::as_array_mut) {
                rules.push(rule("testbed", &[&marker], &["get"]));
                self.apply(manifest).await;
                continue;
            }
            manifest["roleRef"]["name"] = json!(user.name);
            manifest["subjects"] = json!([{"kind": "User", "name": user.name}]);
            self.apply(manifest).await;
            let right = json!({"namespace": namespace, "group": "testbed", "resource": marker, "verb": "get"});
            let review = json!({"user": user.name, "resourceAttributes": right});
            eventually("the rights apply", async || self.allows(&review).await).await;
        }
        user
    }

    /// A user whose kubeconfig holds the given token, such as a ServiceAccount's.
    pub fn user_from_token(&self, name: &str, token: &str) -> User {
        User::new(name, token, &self.servers.users.cluster)
    }

    /// Replaces the cluster-wide rights of a user from [`Self::user_with`], and waits until they apply.
    pub async fn grant(&self, user: &User, rules: &[Value]) {
        // A right that only this version of the role has shows when the authorizer has seen it.
        let marker = unique("/granted");
        let mut rules = rules.to_vec();
        rules.push(json!({"nonResourceURLs": [marker], "verbs": ["get"]}));
        let name = &user.name;
        self.apply(json!({"apiVersion": RBAC, "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules}))
            .await;
        self.apply(binding(name, name, "User", name)).await;
        let review = json!({"user": name, "nonResourceAttributes": {"path": marker, "verb": "get"}});
        eventually("the rights apply", async || self.allows(&review).await).await;
    }

    /// Answers the spec of a SubjectAccessReview.
    pub async fn allows(&self, spec: &Value) -> bool {
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        let review = self.must(Method::POST, path, Some(&json!({"spec": spec}))).await;
        review["status"]["allowed"] == true
    }
}

/// An RBAC rule.
pub fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

pub(crate) fn binding(name: &str, role: &str, subject_kind: &str, subject: &str) -> Value {
    json!({
        "apiVersion": RBAC,
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": subject_kind, "name": subject}],
    })
}
