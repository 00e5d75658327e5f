//! Copies of deleted objects, one private YAML file each: `DIR/JOB/RUN/NAME.UID.sexton.yaml`.

pub mod restore;

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cluster::{Address, Cluster, Error};
use crate::job::Job;
use crate::job::yaml;
use crate::model::Object;
use crate::model::resource::Resource;
use crate::model::time::Time;

const FORMAT: u32 = 1;
const SUFFIX: &str = ".sexton.yaml";
/// A crash can leave one behind, and it may hold a Secret, so retention covers it too.
const UNFINISHED: &str = ".sexton.tmp";

/// One file. Every later release must read what this one writes.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub format: u32,
    pub job: String,
    pub rule: String,
    pub run: String,
    pub archived_at: Time,
    /// The plural, by which the object is made again.
    pub resource: String,
    pub object: Value,
}

pub struct Archive {
    pub dir: PathBuf,
    pub secrets: bool,
    pub retention: Duration,
    pub max_bytes: u64,
    /// As of the last pruning, plus what has been written since.
    pub used: AtomicU64,
}

impl Record {
    pub fn read(path: &Path) -> Result<Self, String> {
        Self::parse(&fs::read(path).map_err(|error| error.to_string())?)
    }

    pub fn address(&self) -> Address {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (metadata, object) = (&self.object["metadata"], &self.object);
        let resource = Resource::new(
            &text(&object["apiVersion"]),
            &text(&object["kind"]),
            &self.resource,
            metadata["namespace"].is_string(),
        );
        Address::new(&Arc::new(resource), &text(&metadata["namespace"]), &text(&metadata["name"]))
    }

    /// The cause is kept vague: a parser's message could quote a Secret.
    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let value = yaml::parse("", bytes)
            .ok()
            .and_then(|mut documents| documents.pop())
            .map(|document| document.value)
            .unwrap_or_default();
        if value["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
            return Err(format!("it was written by a newer Sexton; this one reads format {FORMAT}"));
        }
        let record =
            serde_json::from_value::<Self>(value).ok().filter(|record| record.object["metadata"]["name"].is_string());
        record.ok_or_else(|| "it is not an archived object".into())
    }
}

/// The archived files under `dir`, by job and run; nothing else in the folder is ever touched.
pub fn files(dir: &Path) -> io::Result<Vec<PathBuf>> {
    files_ending(dir, &[SUFFIX])
}

fn files_ending(dir: &Path, suffixes: &[&str]) -> io::Result<Vec<PathBuf>> {
    let children = |dir: &Path| {
        let entries = fs::read_dir(dir)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>());
        entries.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", dir.display())))
    };
    let mut found = children(dir)?;
    for _ in 0..2 {
        // A volume's `lost+found` is not ours to read.
        let folders = found.iter().filter(|path| path.is_dir() && !path.is_symlink() && !path.ends_with("lost+found"));
        found = folders.map(|folder| children(folder)).collect::<io::Result<Vec<_>>>()?.concat();
    }
    found.retain(|path| suffixes.iter().any(|suffix| path.to_string_lossy().ends_with(suffix)));
    found.sort();
    Ok(found)
}

impl Archive {
    /// Removes the copies that are past retention, and measures the rest.
    pub fn prune(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
        let mut used = 0;
        for file in files_ending(&self.dir, &[SUFFIX, UNFINISHED])? {
            let Ok(metadata) = fs::metadata(&file) else { continue };
            if metadata.modified()?.elapsed().is_ok_and(|age| age > self.retention) {
                fs::remove_file(&file)?;
                // This fails, rightly, while the folder holds anything.
                let _ = file.parent().map(fs::remove_dir);
            } else {
                used += metadata.len();
            }
        }
        self.used.store(used, Ordering::Relaxed);
        Ok(())
    }

    /// Returns only once the copy is on disk, and is known to read back the same.
    fn save(self: Arc<Self>, record: &Record, name: &str) -> io::Result<Copy> {
        let text = serde_saphyr::to_string_with_options(
            record,
            serde_saphyr::ser_options! { quote_all: true, prefer_block_scalars: false },
        );
        let text = text.ok().filter(|text| Record::parse(text.as_bytes()).as_ref() == Ok(record));
        let text = text.ok_or_else(|| io::Error::other("it would not read back the same"))?;
        let size = text.len() as u64;
        // Room is taken first, since many copies are written at once.
        let with_room = |used: u64| Some(used + size).filter(|used| *used <= self.max_bytes);
        if self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, with_room).is_err() {
            return Err(io::Error::other("the archive has reached --archive-max-size"));
        }
        let folder = self.dir.join(&record.job).join(&record.run);
        let path = folder.join(format!("{name}{SUFFIX}"));
        let earlier = fs::metadata(&path).ok();
        write_durably(&folder, &path, &text).inspect_err(|_| self.release(size))?;
        self.release(earlier.as_ref().map_or(0, fs::Metadata::len));
        // An earlier attempt kept its copy because its delete may have applied, whatever this one is told.
        Ok(if earlier.is_some() { Copy::Kept } else { Copy::Saved(self, path) })
    }

    /// For an object that turned out not to be deleted by us.
    pub fn discard(&self, path: &Path) {
        if let Ok(metadata) = fs::metadata(path)
            && fs::remove_file(path).is_ok()
        {
            self.release(metadata.len());
        }
    }

    fn release(&self, bytes: u64) {
        let _ = self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |used| Some(used.saturating_sub(bytes)));
    }
}

fn write_durably(folder: &Path, path: &Path, text: &str) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::with_suffix_in(UNFINISHED, folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    // Another copy may have made the folders and not yet flushed them.
    folder.ancestors().take(3).try_for_each(|folder| File::open(folder)?.sync_all())
}

pub enum Copy {
    Saved(Arc<Archive>, PathBuf),
    /// Saved, and not to be discarded.
    Kept,
    /// The object is no longer the version that was decided on.
    Outdated,
}

/// The run that a copy belongs to.
#[derive(Clone, Copy)]
pub enum Run {
    Sweep {
        began: Time,
    },
    /// A watch has no end, so each of its hours is a run.
    Watch,
}

pub async fn copy(
    archive: Arc<Archive>,
    cluster: &Cluster,
    (job, rule): (&Job, usize),
    run: Run,
    object: &Object,
) -> Result<Copy, Error> {
    let now = cluster.now();
    let whole =
        if object.metadata_only { cluster.get(&Address::of(object), false).await? } else { Some(object.clone()) };
    let Some(whole) = whole.filter(|whole| whole.resource_version == object.resource_version) else {
        return Ok(Copy::Outdated);
    };
    let failed =
        |cause: &dyn std::fmt::Display| Error::Config(format!("not deleted, since it cannot be archived: {cause}"));
    let record = Record {
        format: FORMAT,
        job: job.name.clone(),
        rule: job.rules[rule].name.clone(),
        run: match run {
            Run::Sweep { began } => began.format("%Y%m%dT%H%M%SZ").to_string(),
            Run::Watch => now.format("%Y%m%dT%H0000Z").to_string(),
        },
        archived_at: now,
        resource: object.resource.plural.clone(),
        object: whole.value().ok_or_else(|| failed(&"it nests too deeply"))?,
    };
    let plain = |text: &str| {
        text.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).take(100).collect::<String>()
    };
    let name = format!("{}.{}", plain(&object.name), plain(&object.uid));
    let saved = tokio::task::spawn_blocking(move || archive.save(&record, &name)).await;
    saved.map_err(|error| failed(&error))?.map_err(|error| failed(&error))
}
