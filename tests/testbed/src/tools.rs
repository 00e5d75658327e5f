//! Finding the programs that the testbed runs, and installing those that are missing.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::sandbox::{scratch_dir, tethered};

/// A program, and the conda-forge release that provides it.
#[derive(Clone, Copy, Debug)]
pub struct Tool {
    program: &'static str,
    package: &'static str,
    version: &'static str,
}

const KUBERNETES: &str = "1.34.3";
const RATTLER: &str = "py-rattler==0.30.0";

impl Tool {
    pub const ETCD: Self = Self::new("etcd", "etcd", "3.4.16");
    pub const API_SERVER: Self = Self::new("kube-apiserver", "kubernetes-server", KUBERNETES);
    pub const CONTROLLER_MANAGER: Self = Self::new("kube-controller-manager", "kubernetes-server", KUBERNETES);
    pub const KUBECTL: Self = Self::new("kubectl", "kubernetes-client", KUBERNETES);
    pub const HELM: Self = Self::new("helm", "kubernetes-helm", "4.2.0");
    pub const KUSTOMIZE: Self = Self::new("kustomize", "kustomize", "5.8.1");
    pub const PROMETHEUS: Self = Self::new("prometheus", "prometheus", "2.34");

    const fn new(program: &'static str, package: &'static str, version: &'static str) -> Self {
        Self { program, package, version }
    }

    /// The program from `KUBEBUILDER_ASSETS` or `PATH`, or else from the cache, filled on first use.
    pub fn path(self) -> Result<PathBuf> {
        let Self { program, package, version } = self;
        match find(program, &["KUBEBUILDER_ASSETS", "PATH"]) {
            Some(path) => Ok(path),
            None => self.cached().with_context(|| {
                format!(
                    "{program} is missing. Put it on PATH or in the folder that KUBEBUILDER_ASSETS \
                     names, or install micromamba or Python 3 with pip, so that {package} \
                     {version} can be fetched from conda-forge"
                )
            }),
        }
    }

    /// A [`crate::command`] for this program.
    pub fn command(self) -> Command {
        crate::command(self.path().unwrap_or_else(|error| panic!("{error:#}")))
    }

    fn cached(self) -> Result<PathBuf> {
        let cache = cache_dir()?;
        fs::create_dir_all(&cache)?;
        let prefix = cache.join(format!("{}-{}", self.package, self.version));
        // Written last, so that an interrupted install is started again.
        let complete = prefix.join(".complete");
        if !complete.exists() {
            let lock = File::create(cache.join("lock"))?;
            lock.lock()?;
            if !complete.exists() {
                self.install(&prefix)?;
                File::create(complete)?;
            }
        }
        Ok(prefix.join("bin").join(self.program))
    }

    fn install(self, prefix: &Path) -> Result<()> {
        let spec = format!("{}={}", self.package, self.version);
        eprintln!("Installing {spec} from conda-forge into {}", prefix.display());
        if prefix.exists() {
            fs::remove_dir_all(prefix)?;
        }
        if let Some(micromamba) = find("micromamba", &["PATH"]) {
            return run(tethered(micromamba)
                .args(["create", "--yes", "--override-channels", "--channel=conda-forge"])
                .arg("--prefix")
                .arg(prefix)
                .arg(spec));
        }
        let modules = scratch_dir();
        run(tethered("python3").args(["-m", "pip", "install", RATTLER, "--target"]).arg(&modules))?;
        run(tethered("python3")
            .env("PYTHONPATH", modules)
            .args(["-c", include_str!("../assets/install.py")])
            .arg(prefix)
            .arg(spec))
    }
}

/// Looks in the folders that these environment variables list.
fn find(program: &str, variables: &[&str]) -> Option<PathBuf> {
    variables
        .iter()
        .filter_map(env::var_os)
        .find_map(|folders| env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file()))
}

fn cache_dir() -> Result<PathBuf> {
    let base = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(base.context("there is no home folder")?.join("sexton-testbed"))
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed: {stderr}");
    Ok(())
}
