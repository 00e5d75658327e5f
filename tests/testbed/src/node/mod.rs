//! A node that runs real Pods. It needs root.
//!
//! containerd and the kubelet run in private namespaces, with no route out. The control plane stays on
//! the host's loopback, so the rest of the testbed works as it does without a node.

mod config;
mod image;
mod network;

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use self::network::Network;
use crate::tools::{container_runtime, run};
use crate::{ControlPlane, Options, Process, Tool, eventually, eventually_some, free_port, scratch_dir};

/// The API server connects to a kubelet by its node's name.
const NAME: &str = "localhost";
/// The kubelet refuses a loopback address as the node's own.
const NODE_ADDRESS: &str = "10.1.0.1";
/// The address of the `kubernetes` Service, which is the first of the API server's range.
const SERVICE_ADDRESS: &str = "10.0.0.1";
const SANDBOX_IMAGE: &str = "pause:testbed";

/// A cluster with one node, a scheduler and a controller manager. Its images are `busybox:1.37`, which
/// holds Debian's busybox of whatever version, and those from [`Self::add_image`].
pub struct Node {
    cluster: ControlPlane,
    runtime: PathBuf,
    folder: PathBuf,
    init: Process,
    controllers: [Process; 2],
}

impl Node {
    /// The node that all tests of this process share.
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<Result<Node>> = OnceCell::const_new();
        SHARED.get_or_init(Self::start).await.as_ref().unwrap_or_else(|error| panic!("{error:#}"))
    }

    /// A handle on the node's control plane, for use in the caller's runtime.
    pub async fn cluster(&self) -> ControlPlane {
        self.cluster.acting_as(self.cluster.admin()).await
    }

    /// Creates a namespace that no other test uses, and waits until Pods can start in it.
    pub async fn namespace(&self) -> String {
        let cluster = self.cluster().await;
        let namespace = cluster.namespace().await;
        wait_until_usable(&cluster, &namespace).await;
        namespace
    }

    /// Gives the node an image with the files under `root`. `config` has an image's keys, such as `Entrypoint`.
    pub fn add_image(&self, name: &str, root: &Path, config: &Value) -> Result<()> {
        run(crate::command(self.runtime.join("usr/bin/ctr"))
            .arg("--address")
            .arg(self.folder.join("containerd.sock"))
            .args(["--namespace=k8s.io", "images", "import", "--snapshotter=native"])
            .arg(image::archive(name, root, config)?))
    }

    async fn start() -> Result<Self> {
        // SAFETY: `geteuid` takes no arguments and cannot fail.
        let is_root = unsafe { libc::geteuid() } == 0;
        ensure!(is_root, "a real node needs root, to make namespaces and run containers. Run these tests as root");
        let (runtime, folder, kubelet_port) = (container_runtime()?, scratch_dir(), free_port());
        let cluster = ControlPlane::start(Options { service_accounts: true, ..Options::default() }).await?;
        config::write(&folder, &runtime, kubelet_port)?;
        let init = spawn_init(&cluster, &runtime, &folder)?;
        let node = Self { controllers: spawn_controllers(&cluster)?, cluster, runtime, folder, init };

        node.wait_until("the node has a network", async || node.init.logs().contains("network is up")).await?;
        let (host, inside, port) = (Network::own()?, Network::of(node.init.pid())?, node.cluster.servers.port);
        inside.forward(("127.0.0.1", port), &host, port)?;
        // With this, Pods reach the API server without a kube-proxy.
        inside.forward((SERVICE_ADDRESS, 443), &host, port)?;
        host.forward(("127.0.0.1", kubelet_port), &inside, kubelet_port)?;

        node.wait_until("containerd listens", async || node.folder.join("containerd.sock").exists()).await?;
        let busybox = image::busybox(&node.runtime)?;
        node.add_image(SANDBOX_IMAGE, &busybox, &json!({"Cmd": ["/bin/sleep", "365d"]}))?;
        node.add_image("busybox:1.37", &busybox, &json!({"Cmd": ["sh"], "Env": ["PATH=/bin"]}))?;

        let nodes = node.cluster.objects("v1", "nodes");
        // A new node has a taint until it is ready.
        let is_ready = async || nodes.get(NAME).await.is_some_and(|node| node["spec"]["taints"].is_null());
        node.wait_until("the node is ready", is_ready).await?;
        wait_until_usable(&node.cluster, "default").await;
        Ok(node)
    }

    /// As [`eventually`], but an error as soon as one of the node's processes has ended.
    async fn wait_until(&self, what: &str, mut condition: impl AsyncFnMut() -> bool) -> Result<()> {
        eventually_some(what, async || {
            match self.controllers.iter().chain([&self.init]).find(|process| !process.is_running()) {
                Some(ended) => Some(Err(anyhow!("the node did not start\n{}", ended.log_tail()))),
                None => condition().await.then_some(Ok(())),
            }
        })
        .await
    }
}

fn spawn_init(cluster: &ControlPlane, runtime: &Path, folder: &Path) -> Result<Process> {
    let mut command = crate::command("unshare");
    command
        .args(["--mount", "--net", "--ipc", "--uts", "--pid", "--fork", "--mount-proc", "--propagation=private"])
        .args(["bash", "-c", include_str!("../../assets/node.sh"), "node"])
        .args([runtime, &Tool::KUBELET.path()?])
        .envs([("NODE_NAME", NAME), ("NODE_ADDRESS", NODE_ADDRESS), ("SERVICE_ADDRESS", SERVICE_ADDRESS)])
        .env("KUBECONFIG", &cluster.admin().kubeconfig)
        .current_dir(folder);
    // It has to clean up, so it is not killed with the other children. It ends when this pipe closes.
    command.process_group(0).stdin(Stdio::piped());
    Ok(Process::spawn("the node", command))
}

fn spawn_controllers(cluster: &ControlPlane) -> Result<[Process; 2]> {
    let spawn = |name, tool: Tool, flags: &[String]| {
        let mut command = crate::command(tool.path()?);
        command.args(["--leader-elect=false", "--secure-port=0", "--kubeconfig", &cluster.admin().kubeconfig]);
        command.args(flags);
        anyhow::Ok(Process::spawn(name, command))
    };
    let flags = [
        format!("--root-ca-file={}", cluster.servers.certificate.display()),
        // It would create its default folder under /usr.
        format!("--flex-volume-plugin-dir={}", scratch_dir().display()),
    ];
    Ok([
        spawn("kube-controller-manager", Tool::CONTROLLER_MANAGER, &flags)?,
        spawn("kube-scheduler", Tool::SCHEDULER, &[])?,
    ])
}

/// A Pod needs two objects that the controller manager adds to each namespace.
async fn wait_until_usable(cluster: &ControlPlane, namespace: &str) {
    for (plural, name) in [("serviceaccounts", "default"), ("configmaps", "kube-root-ca.crt")] {
        let objects = cluster.objects("v1", plural).within(namespace);
        eventually(&format!("{namespace} has {plural}/{name}"), async || objects.get(name).await.is_some()).await;
    }
}
