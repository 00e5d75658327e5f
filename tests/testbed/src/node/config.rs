//! The settings of containerd, the Pods' network and the kubelet.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::SANDBOX_IMAGE;

/// Writes the files that `node.sh` expects in its folder.
pub(super) fn write(folder: &Path, runtime: &Path, kubelet_port: u16) -> Result<()> {
    fs::create_dir(folder.join("cni"))?;
    fs::write(folder.join("cni/pods.conflist"), pod_network().to_string())?;
    fs::write(folder.join("containerd.toml"), containerd(folder, runtime))?;
    fs::write(folder.join("kubelet.json"), kubelet(folder, kubelet_port).to_string())?;
    Ok(())
}

fn pod_network() -> Value {
    let addresses = json!({"type": "host-local", "ranges": [[{"subnet": "10.2.0.0/24"}]]});
    let bridge = json!({"type": "bridge", "isDefaultGateway": true, "ipam": addresses});
    json!({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]})
}

fn containerd(folder: &Path, runtime: &Path) -> String {
    let (folder, runtime) = (folder.display(), runtime.display());
    format!(
        r#"
        version = 2
        # It would create a folder under the host's /opt.
        disabled_plugins = ["io.containerd.internal.v1.opt"]

        [grpc]
        address = "{folder}/containerd.sock"

        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{SANDBOX_IMAGE}"
        # The host gets no AppArmor profile, and no cgroup that outlives its container.
        disable_apparmor = true
        disable_cgroup = true
        restrict_oom_score_adj = true
        # This one works on any file system.
        containerd.snapshotter = "native"
        cni.bin_dir = "{runtime}/usr/lib/cni"
        cni.conf_dir = "{folder}/cni"
        "#
    )
}

fn kubelet(folder: &Path, port: u16) -> Value {
    json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": format!("unix://{}/containerd.sock", folder.display()),
        "address": "127.0.0.1",
        "port": port,
        // The API server has no client certificate for it.
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        // It changes nothing on the host.
        "protectKernelDefaults": true,
        "cgroupsPerQOS": false,
        "enforceNodeAllocatable": [],
        "oomScoreAdj": 0,
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        // It needs nothing of the host.
        "failSwapOn": false,
        "makeIPTablesUtilChains": false,
        "resolvConf": "",
        // A busy host must not cost a Pod, or an image that cannot be pulled again.
        "evictionHard": {"memory.available": "0%"},
        "imageGCHighThresholdPercent": 100,
        "localStorageCapacityIsolation": false,
    })
}
