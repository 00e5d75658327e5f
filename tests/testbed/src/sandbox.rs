//! Files, ports and child processes that cannot outlive this process.
//!
//! Destructors do not run on `kill -9` or for statics, so two shells do the cleaning. The first
//! leads the process group that every child joins, and kills it when its pipe from this process
//! closes. The second waits for the first to die, then removes the scratch folder.

use std::ffi::OsStr;
use std::fs;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

struct Sandbox {
    root: PathBuf,
    killer: Child,
    _remover: Child,
}

static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| {
    let root = tempfile::tempdir().expect("make a scratch folder").keep();
    let mut killer =
        shell("read -r _; kill -s KILL 0").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("start sh");
    // A dying child can still add a file, so removal is tried twice.
    let remover = shell(r#"read -r _; rm -rf "$0" || { sleep 1; rm -rf "$0"; }"#)
        .arg(&root)
        .stdin(killer.stdout.take().expect("stdout is piped"))
        .stdout(Stdio::null())
        .spawn()
        .expect("start sh");
    Sandbox { root, killer, _remover: remover }
});

/// A shell in a process group of its own, out of reach of Ctrl-C.
fn shell(script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).process_group(0).stderr(Stdio::null());
    shell
}

/// A command whose process ends with this one.
pub(crate) fn tethered(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.process_group(SANDBOX.killer.id().cast_signed()).stdin(Stdio::null());
    command
}

/// A command whose process ends with this one, and that cannot find the user's own cluster.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = tethered(program);
    command
        .env("HOME", &SANDBOX.root)
        .env("KUBECONFIG", SANDBOX.root.join("no-kubeconfig"))
        .env_remove("KUBERNETES_SERVICE_HOST");
    for proxy in ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"] {
        command.env_remove(proxy);
    }
    command
}

/// `prefix` and a number that this process has not used before.
pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    format!("{prefix}-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A new, empty folder.
pub fn scratch_dir() -> PathBuf {
    let dir = SANDBOX.root.join(unique("dir"));
    fs::create_dir(&dir).expect("make a scratch folder");
    dir
}

/// Writes a file into a new folder. The path comes back as text, ready for a command line.
pub fn scratch_file(name: &str, contents: impl AsRef<[u8]>) -> String {
    let path = scratch_dir().join(name);
    fs::write(&path, contents).expect("write a scratch file");
    path.display().to_string()
}

/// A loopback port for a child to listen on.
///
/// The port is left in `TIME_WAIT`: the kernel gives it to nobody else for a minute, while a
/// server that asks for it by number still gets it.
pub fn free_port() -> u16 {
    let reserve = || {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = listener.local_addr()?;
        let _client = TcpStream::connect(address)?;
        drop(listener.accept()?);
        std::io::Result::Ok(address.port())
    };
    reserve().expect("reserve a loopback port")
}
