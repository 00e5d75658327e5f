//! Starting etcd and kube-apiserver.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use http::Method;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;
use tokio::sync::OnceCell;

use crate::audit::AuditLog;
use crate::users::{PRIVILEGED_GROUP, Users, binding};
use crate::{
    Audit, Output, Process, Signal, Tool, User, eventually, eventually_some, free_port, scratch_dir, scratch_file,
};

/// How a private control plane differs from the shared one.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Compact etcd every two seconds and bypass the watch cache, so that continue tokens and
    /// resource versions expire with a real 410.
    pub short_history: bool,
    /// Keep no audit log, which costs the API server time.
    pub no_audit: bool,
    /// The size in bytes past which etcd refuses writes, if not its default of 2 GiB.
    pub etcd_quota: Option<u64>,
    /// Give each Pod a ServiceAccount and its token. Without a controller manager, Pods are then refused.
    pub service_accounts: bool,
    /// More flags for kube-apiserver.
    pub flags: Vec<String>,
}

/// A handle on a running control plane, for use in the runtime that made it.
#[derive(Clone)]
pub struct ControlPlane {
    pub(crate) servers: Arc<Servers>,
    pub(crate) client: kube::Client,
}

pub(crate) struct Servers {
    api_server: Mutex<Option<Process>>,
    etcd: Etcd,
    api_server_path: PathBuf,
    api_server_flags: Vec<String>,
    audit: AuditLog,
    pub(crate) users: Users,
    /// The API server's own. Its key is beside it.
    pub(crate) certificate: PathBuf,
    pub(crate) port: u16,
}

struct Etcd {
    process: Mutex<Option<Process>>,
    path: PathBuf,
    flags: Vec<String>,
    data: PathBuf,
}

impl ControlPlane {
    /// The control plane that all tests of this process share.
    pub async fn shared() -> Self {
        static SHARED: OnceCell<Arc<Servers>> = OnceCell::const_new();
        let start = async || Self::private(Options::default()).await.servers;
        let servers = SHARED.get_or_init(start).await.clone();
        // A client dies with its runtime, and each test has its own.
        let client = connect(servers.users.admin()).await.expect("connect");
        Self { servers, client }
    }

    /// A control plane for one test. It stops when the last handle is dropped.
    pub async fn private(options: Options) -> Self {
        Self::start(options).await.unwrap_or_else(|error| panic!("{error:#}"))
    }

    /// As [`Self::private`], but missing tools are an error instead of a panic.
    pub async fn start(options: Options) -> Result<Self> {
        let servers = Arc::new(tokio::task::spawn_blocking(|| Servers::spawn(options)).await??);
        let client = servers.ready().await?;
        let cluster = Self { servers, client };
        cluster.apply(binding("testbed", "cluster-admin", "Group", PRIVILEGED_GROUP)).await;
        let everything = json!({"groups": [PRIVILEGED_GROUP], "resourceAttributes": {"verb": "*", "resource": "*"}});
        eventually("users have their rights", async || cluster.allows(&everything).await).await;
        let namespaces = cluster.objects("v1", "namespaces");
        eventually("the system namespaces exist", async || namespaces.names().await.len() >= 4).await;
        Ok(cluster)
    }

    /// Kills the API server. Its data stays in etcd.
    pub fn stop_api_server(&self) {
        self.servers.api_server.lock().unwrap().take();
    }

    /// Starts the API server again on the same port, killing it first if it runs.
    pub async fn restart_api_server(&self) {
        self.stop_api_server();
        self.servers.spawn_api_server();
        self.servers.ready().await.expect("restart the API server");
    }

    /// Copies etcd's data as it is now, and returns the folder for [`Self::restore_etcd`].
    pub async fn back_up_etcd(&self) -> PathBuf {
        let (etcd, backup) = (&self.servers.etcd, scratch_dir());
        // While etcd is frozen its files are as a crash would leave them, and it can start from those.
        etcd.signal(Signal::Stop);
        copy_folder(&etcd.data, &backup).await;
        etcd.signal(Signal::Continue);
        backup
    }

    /// Starts both servers again from a backup. All later changes are lost, and resource versions go back.
    pub async fn restore_etcd(&self, backup: &Path) {
        let etcd = &self.servers.etcd;
        self.stop_api_server();
        etcd.process.lock().unwrap().take();
        std::fs::remove_dir_all(&etcd.data).expect("remove etcd's data");
        copy_folder(backup, &etcd.data).await;
        etcd.spawn();
        self.restart_api_server().await;
    }

    /// The administrator's client. Its requests are not audited.
    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// A handle whose requests are those of `user`, and so are audited.
    pub async fn acting_as(&self, user: &User) -> Self {
        Self { servers: self.servers.clone(), client: connect(user).await.expect("connect") }
    }

    /// The administrator, who is in `system:masters`. Run Sexton as [`Self::user`] instead.
    pub fn admin(&self) -> &User {
        self.servers.users.admin()
    }

    /// The requests of `user` that the API server has answered so far.
    pub fn audit(&self, user: &User) -> Audit {
        self.servers.audit.of(&user.name)
    }

    /// Runs kubectl as the administrator.
    pub async fn kubectl(&self, args: &[&str]) -> Output {
        Output::of(self.admin().tool(Tool::KUBECTL, args)).await
    }
}

impl Servers {
    fn spawn(options: Options) -> Result<Self> {
        let (etcd_path, api_server_path) = (Tool::ETCD.path()?, Tool::API_SERVER.path()?);
        let dir = scratch_dir().display().to_string();
        let etcd_url = format!("http://127.0.0.1:{}", free_port());
        let port = free_port();
        let certificate = format!("{dir}/apiserver.crt");
        let users = Users::new(format!("https://127.0.0.1:{port}"), certificate.clone());

        let mut flags = vec![
            format!("--etcd-servers={etcd_url}"),
            format!("--cert-dir={dir}"),
            format!("--secure-port={port}"),
            format!("--token-auth-file={}", users.token_file()),
            // The server makes this key for TLS before it reads these two flags.
            format!("--service-account-key-file={dir}/apiserver.key"),
            format!("--service-account-signing-key-file={dir}/apiserver.key"),
            "--service-account-issuer=https://testbed.test".into(),
            "--bind-address=127.0.0.1".into(),
            "--advertise-address=127.0.0.1".into(),
            "--endpoint-reconciler-type=none".into(),
            "--authorization-mode=RBAC".into(),
            "--service-cluster-ip-range=10.0.0.0/16".into(),
        ];
        if !options.service_accounts {
            flags.push("--disable-admission-plugins=ServiceAccount".into());
        }
        if options.short_history {
            flags.extend(["--etcd-compaction-interval=2s".into(), "--watch-cache=false".into()]);
        }
        let audit_log = format!("{dir}/audit.log");
        if !options.no_audit {
            let policy = scratch_file("policy.yaml", include_str!("../assets/audit-policy.yaml"));
            flags.extend([
                format!("--audit-policy-file={policy}"),
                format!("--audit-log-path={audit_log}"),
                "--audit-log-maxsize=100000".into(),
            ]);
        }
        flags.extend(options.flags);

        let servers = Self {
            api_server: Mutex::default(),
            etcd: Etcd::new(etcd_path, &etcd_url, options.etcd_quota),
            api_server_path,
            api_server_flags: flags,
            audit: AuditLog::new(audit_log.into()),
            users,
            certificate: certificate.into(),
            port,
        };
        servers.etcd.spawn();
        servers.spawn_api_server();
        Ok(servers)
    }

    fn spawn_api_server(&self) {
        let mut command = crate::command(&self.api_server_path);
        command.args(&self.api_server_flags);
        *self.api_server.lock().unwrap() = Some(Process::spawn("kube-apiserver", command));
    }

    async fn ready(&self) -> Result<kube::Client> {
        eventually_some("the API server is ready", async || {
            if let Err(error) = self.check_running() {
                return Some(Err(error));
            }
            // Connecting fails until the server has written its certificate.
            let client = connect(self.users.admin()).await.ok()?;
            let request = http::Request::builder().method(Method::GET).uri("/readyz");
            client.request_text(request.body(Vec::new()).ok()?).await.ok()?;
            Some(Ok(client))
        })
        .await
    }

    fn check_running(&self) -> Result<()> {
        match &*self.api_server.lock().unwrap() {
            Some(server) if !server.is_running() => {
                bail!("kube-apiserver ended\n{}", server.log_tail())
            }
            _ => Ok(()),
        }
    }
}

impl Etcd {
    fn new(path: PathBuf, client_url: &str, quota: Option<u64>) -> Self {
        let peer_url = format!("http://127.0.0.1:{}", free_port());
        let mut flags = vec![
            format!("--listen-client-urls={client_url}"),
            format!("--advertise-client-urls={client_url}"),
            format!("--listen-peer-urls={peer_url}"),
            format!("--initial-advertise-peer-urls={peer_url}"),
            format!("--initial-cluster=default={peer_url}"),
            "--unsafe-no-fsync".into(),
        ];
        flags.extend(quota.map(|bytes| format!("--quota-backend-bytes={bytes}")));
        Self { process: Mutex::default(), path, flags, data: scratch_dir() }
    }

    fn spawn(&self) {
        let mut command = crate::command(&self.path);
        command.arg("--data-dir").arg(&self.data).args(&self.flags);
        *self.process.lock().unwrap() = Some(Process::spawn("etcd", command));
    }

    fn signal(&self, signal: Signal) {
        self.process.lock().unwrap().as_ref().expect("etcd runs").signal(signal);
    }
}

async fn copy_folder(from: &Path, to: &Path) {
    let mut command = crate::command("cp");
    command.arg("-Rp").arg(from.join(".")).arg(to);
    Output::of(command).await.exits(0);
}

/// The settings in the user's kubeconfig, without any proxy that the environment names.
pub(crate) async fn config(user: &User) -> Result<kube::Config> {
    let file = Kubeconfig::read_from(&user.kubeconfig)?;
    let mut config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
    config.proxy_url = None;
    Ok(config)
}

async fn connect(user: &User) -> Result<kube::Client> {
    Ok(config(user).await?.try_into()?)
}
