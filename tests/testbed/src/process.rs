//! Child processes with captured output.

use std::fmt;
use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;

use serde_json::Value;
use tokio::net::unix::pipe::Receiver;

use crate::{PATIENCE, eventually, eventually_some, scratch_dir};

/// A signal for [`Process::signal`].
#[derive(Clone, Copy, Debug)]
#[repr(i32)]
pub enum Signal {
    Interrupt = libc::SIGINT,
    Terminate = libc::SIGTERM,
    Kill = libc::SIGKILL,
    Stop = libc::SIGSTOP,
    Continue = libc::SIGCONT,
}

/// A running child. Dropping it kills it, and shows the end of its log if a test is failing.
pub struct Process {
    name: String,
    child: Mutex<Child>,
    log: PathBuf,
}

impl Process {
    /// Starts a [`crate::command`], with stdout and stderr going to one log.
    pub fn spawn(name: &str, command: Command) -> Self {
        let log = scratch_dir().join("log");
        let file = File::create(&log).expect("create a log");
        Self::writing_to(file.into(), name, command, log)
    }

    /// As [`Self::spawn`], but stdout and stderr go to one small pipe, and the log stays empty.
    /// The caller may read the pipe, leave it to fill up, or close it by dropping it.
    pub fn spawn_piped(name: &str, command: Command) -> (Self, Receiver) {
        let (reader, writer) = std::io::pipe().expect("make a pipe");
        #[cfg(target_os = "linux")]
        {
            use std::os::fd::AsRawFd;
            // SAFETY: this `fcntl` takes no pointers, and the descriptor is open.
            let size = unsafe { libc::fcntl(writer.as_raw_fd(), libc::F_SETPIPE_SZ, 4096) };
            assert!(size > 0, "cannot shrink the pipe");
        }
        let process = Self::writing_to(writer.into(), name, command, scratch_dir().join("log"));
        (process, Receiver::from_owned_fd(reader.into()).expect("read a pipe"))
    }

    fn writing_to(output: OwnedFd, name: &str, mut command: Command, log: PathBuf) -> Self {
        let child = command
            .stdout(output.try_clone().expect("share the output"))
            .stderr(output)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        Self { name: name.to_owned(), child: Mutex::new(child), log }
    }

    pub fn pid(&self) -> u32 {
        self.child.lock().unwrap().id()
    }

    pub fn signal(&self, signal: Signal) {
        assert!(self.is_running(), "{} has already ended", self.name);
        // SAFETY: `kill` takes no pointers, and the pid is that of our own unreaped child.
        let result = unsafe { libc::kill(self.pid().cast_signed(), signal as i32) };
        assert_eq!(result, 0, "cannot signal {}", self.name);
    }

    pub fn is_running(&self) -> bool {
        self.status().is_none()
    }

    /// Waits for the process to end.
    pub async fn exit(&self) -> ExitStatus {
        eventually_some(&format!("{} exits", self.name), async || self.status()).await
    }

    /// All that the process has printed so far.
    pub fn logs(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub async fn wait_for_log(&self, text: &str) {
        let what = format!("{} logs {text:?}", self.name);
        eventually(&what, async || self.logs().contains(text)).await;
    }

    pub(crate) fn log_tail(&self) -> String {
        let logs = self.logs();
        let lines: Vec<_> = logs.lines().collect();
        let tail = lines[lines.len().saturating_sub(40)..].join("\n");
        format!("--- end of the log of {} ---\n{tail}", self.name)
    }

    fn status(&self) -> Option<ExitStatus> {
        self.child.lock().unwrap().try_wait().expect("poll a child")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Ok(child) = self.child.get_mut() {
            let _ = child.kill();
            let _ = child.wait();
        }
        if std::thread::panicking() {
            eprintln!("{}", self.log_tail());
        }
    }
}

/// What a finished command left behind.
#[derive(Clone, Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Runs a [`crate::command`] to its end.
    pub async fn of(command: Command) -> Self {
        let shown = format!("{command:?}");
        let mut command = tokio::process::Command::from(command);
        command.kill_on_drop(true).stdout(Stdio::piped()).stderr(Stdio::piped());
        let output = tokio::time::timeout(5 * PATIENCE, command.output())
            .await
            .unwrap_or_else(|_| panic!("{shown} did not end"))
            .unwrap_or_else(|error| panic!("cannot run {shown}: {error}"));
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "unexpected exit code\n{self}");
        self
    }

    /// Asserts that stdout or stderr contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let found = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(found, "expected {text:?} in the output\n{self}");
        self
    }

    /// Stdout as one JSON value a line.
    pub fn json_lines(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"));
        self.stdout.lines().map(parse).collect()
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--- stdout ---\n{}--- stderr ---\n{}", self.stdout, self.stderr)
    }
}
