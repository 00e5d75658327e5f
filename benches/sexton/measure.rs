//! What a process costs, and the median and spread of repeated figures.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{env, fmt, mem, thread};

use testbed::scratch_dir;

const POLL: Duration = Duration::from_millis(2);

/// The cost of one finished process.
pub struct Usage {
    pub wall: Duration,
    /// User and system time, of all threads.
    pub cpu: Duration,
    /// The most resident memory, in millions of bytes.
    pub peak_mb: f64,
    folder: PathBuf,
}

impl Usage {
    /// Runs a [`testbed::command`] to its end, with its output going to files. It must succeed.
    pub async fn of(command: Command) -> Self {
        tokio::task::spawn_blocking(|| Self::measure(command)).await.expect("measure a process")
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(self.folder.join("stdout")).expect("read the output")
    }

    #[expect(clippy::zombie_processes, reason = "`reap` waits for it")]
    fn measure(mut command: Command) -> Self {
        let folder = scratch_dir();
        let file = |name| File::create(folder.join(name)).expect("create an output file");
        command.stdout(file("stdout")).stderr(file("stderr"));
        let started = Instant::now();
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let mut peak = 0.0;
        let (status, cpu) = loop {
            thread::sleep(POLL);
            // `ru_maxrss` would include the memory of this process, from before the exec.
            peak = memory(child.id(), "VmHWM").unwrap_or(peak);
            if let Some(end) = reap(child.id()) {
                break end;
            }
        };
        let wall = started.elapsed();
        let stderr = || fs::read_to_string(folder.join("stderr")).unwrap_or_default();
        assert!(status.success(), "{command:?} ended with {status}\n{}", stderr());
        Self { wall, cpu, peak_mb: peak / 1e6, folder }
    }
}

/// The status and CPU time of a child, once it has ended.
fn reap(pid: u32) -> Option<(ExitStatus, Duration)> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, and both pointers are valid during the call.
    let (reaped, usage) = unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        (libc::wait4(pid.cast_signed(), &mut status, libc::WNOHANG, &mut usage), usage)
    };
    assert!(reaped >= 0, "cannot wait for process {pid}");
    let span = |time: libc::timeval| Duration::from_secs_f64(time.tv_sec as f64 + time.tv_usec as f64 / 1e6);
    (reaped > 0).then(|| (ExitStatus::from_raw(status), span(usage.ru_utime) + span(usage.ru_stime)))
}

/// Bytes in a field of `/proc/PID/status`, such as `VmRSS` or `VmHWM`, while the process runs.
pub fn memory(pid: u32, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    Some(value.trim().strip_suffix(" kB")?.parse::<f64>().ok()? * 1024.0)
}

/// This binary again, for a baseline that needs a process of its own.
pub fn own_binary() -> Command {
    testbed::command(env::current_exe().expect("find the benchmark's binary"))
}

/// Repeated figures. It prints as `median (least to greatest)`, with the precision asked for.
#[derive(Clone, Copy)]
pub struct Spread {
    pub median: f64,
    pub least: f64,
    pub greatest: f64,
}

impl Spread {
    pub fn new(figures: impl IntoIterator<Item = f64>) -> Self {
        let mut figures = Vec::from_iter(figures);
        assert!(!figures.is_empty(), "nothing was measured");
        figures.sort_by(f64::total_cmp);
        let last = figures.len() - 1;
        let median = figures[last / 2].midpoint(figures[last.div_ceil(2)]);
        Self { median, least: figures[0], greatest: figures[last] }
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let digits = f.precision().unwrap_or(1);
        write!(f, "{:.digits$} ({:.digits$} to {:.digits$})", self.median, self.least, self.greatest)
    }
}
