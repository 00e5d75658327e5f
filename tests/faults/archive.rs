//! The folder in which both replicas keep their copies.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::Value;
use testbed::scratch_dir;

/// The jobs that archive what they delete. One sweeps and one watches.
pub const ARCHIVING: [&str; 2] = ["swept", "timed"];

/// Each job's folder is a link, so that it can be taken away in one step.
pub struct Archive {
    /// The value of `--archive-dir`.
    pub dir: PathBuf,
    disk: PathBuf,
}

impl Archive {
    pub fn new() -> Self {
        let archive = Self { dir: scratch_dir(), disk: scratch_dir() };
        for job in ARCHIVING {
            fs::create_dir(archive.disk.join(job)).expect("make a job's folder");
        }
        archive.set_writable(true);
        archive
    }

    /// File modes would not do, since they do not bind root.
    pub fn set_writable(&self, is_writable: bool) {
        let next = self.disk.join("next");
        for job in ARCHIVING {
            symlink(self.disk.join(if is_writable { job } else { "missing" }), &next).expect("make a link");
            fs::rename(&next, self.dir.join(job)).expect("replace a link");
        }
    }

    /// The objects in those of the copies that can be read.
    pub fn objects(&self) -> Vec<Value> {
        let children = |dir| fs::read_dir(dir).expect("list a folder").map(|entry| entry.expect("an entry").path());
        let files = ARCHIVING.into_iter().flat_map(|job| children(self.disk.join(job))).flat_map(children);
        files
            .filter(|file| file.to_string_lossy().ends_with(".sexton.yaml"))
            .filter_map(|file| serde_saphyr::from_str::<Value>(&fs::read_to_string(file).ok()?).ok())
            .filter(|copy| copy["format"] == 1 && copy["resource"] == "widgets")
            .map(|mut copy| copy["object"].take())
            .collect()
    }
}
