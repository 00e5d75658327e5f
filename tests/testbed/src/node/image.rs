//! Making images without a registry or a builder.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::tools::run;
use crate::{command, scratch_dir};

/// An image of one layer, in the format of `docker save`.
pub(super) fn archive(name: &str, root: &Path, config: &Value) -> Result<PathBuf> {
    let (parts, archive) = (scratch_dir(), scratch_dir().join("image.tar"));
    let layer = parts.join("layer.tar");
    pack(root, &layer)?;
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    let rootfs = json!({"type": "layers", "diff_ids": [format!("sha256:{:x}", Sha256::digest(fs::read(layer)?))]});
    let image = json!({"os": "linux", "architecture": architecture, "config": config, "rootfs": rootfs});
    fs::write(parts.join("image.json"), image.to_string())?;
    let manifest = json!([{"RepoTags": [name], "Config": "image.json", "Layers": ["layer.tar"]}]);
    fs::write(parts.join("manifest.json"), manifest.to_string())?;
    pack(&parts, &archive)?;
    Ok(archive)
}

/// A root folder with the unpacked busybox and all its commands in `/bin`.
pub(super) fn busybox(runtime: &Path) -> Result<PathBuf> {
    let places = ["bin/busybox", "usr/bin/busybox"].map(|place| runtime.join(place));
    let program = places.iter().find(|place| place.is_file()).context("busybox was not unpacked")?;
    let root = scratch_dir();
    for (folder, mode) in [("bin", 0o755), ("tmp", 0o1777)] {
        fs::create_dir(root.join(folder))?;
        fs::set_permissions(root.join(folder), fs::Permissions::from_mode(mode))?;
    }
    fs::copy(program, root.join("bin/busybox"))?;
    let commands = String::from_utf8(command(program).arg("--list").output()?.stdout)?;
    for name in commands.lines().filter(|name| *name != "busybox") {
        symlink("busybox", root.join("bin").join(name))?;
    }
    Ok(root)
}

fn pack(folder: &Path, archive: &Path) -> Result<()> {
    run(command("tar").arg("--create").arg("--file").arg(archive).arg("--directory").arg(folder).arg("."))
}
