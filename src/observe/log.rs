//! Logs, on standard error. A thread of their own writes them, so that a reader who stops reading blocks no probe.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use indicatif::MultiProgress;
use tokio::sync::watch;
use tracing::Metadata;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

const AUDIT: &str = "audit";
/// With more than this unread, lines are dropped, except those of the audit log. Writes stopped long before.
const MAX_UNREAD: usize = 1 << 20;
/// What counts as unread once standard error is closed.
const CLOSED: usize = usize::MAX;

/// Progress bars are drawn through this, so that log lines go above them.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static UNREAD: LazyLock<watch::Sender<usize>> = LazyLock::new(watch::Sender::default);
static DROPPED: AtomicU64 = AtomicU64::new(0);
static MESSAGES: LazyLock<mpsc::Sender<Message>> = LazyLock::new(|| {
    let (sender, messages) = mpsc::channel();
    std::thread::spawn(move || write_out(&messages));
    sender
});

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

enum Message {
    Line(Vec<u8>),
    /// Dropped once every line before it has been written.
    Flush(mpsc::Sender<()>),
}

#[derive(Default)]
struct Stderr {
    is_audit: bool,
}

impl MakeWriter<'_> for Stderr {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        Self::default()
    }

    fn make_writer_for(&self, metadata: &Metadata) -> Self {
        Self { is_audit: metadata.target() == AUDIT }
    }
}

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.is_audit || *UNREAD.borrow() <= MAX_UNREAD {
            UNREAD.send_modify(|unread| *unread = unread.saturating_add(line.len()));
            let _ = MESSAGES.send(Message::Line(line.to_vec()));
        } else {
            DROPPED.fetch_add(1, Ordering::Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_out(messages: &mpsc::Receiver<Message>) {
    while let Ok(first) = messages.recv() {
        let (mut text, mut flushes) = (Vec::new(), Vec::new());
        for message in [first].into_iter().chain(messages.try_iter()) {
            match message {
                Message::Line(line) => text.extend(line),
                Message::Flush(waiter) => flushes.push(waiter),
            }
        }
        if BARS.suspend(|| io::stderr().write_all(&text)).is_err() {
            UNREAD.send_replace(CLOSED);
            return;
        }
        UNREAD.send_modify(|unread| *unread -= text.len());
        let lines = DROPPED.swap(0, Ordering::Relaxed);
        if lines > 0 {
            tracing::warn!(lines, "lines were dropped while nobody read the log; none of them was about a write");
        }
    }
}

/// How many bytes have been logged and not yet written out.
pub fn unread() -> watch::Receiver<usize> {
    UNREAD.subscribe()
}

pub fn is_closed() -> bool {
    *UNREAD.borrow() == CLOSED
}

/// Returns if standard error can no longer be written to.
pub async fn closed() {
    let _ = unread().wait_for(|unread| *unread == CLOSED).await;
}

/// Blocks until all that has been logged is written out, or for `limit`. Returns whether it is.
pub fn flush(limit: Duration) -> bool {
    if *UNREAD.borrow() > 0 {
        let (waiter, written) = mpsc::channel();
        let _ = MESSAGES.send(Message::Flush(waiter));
        return written.recv_timeout(limit) != Err(mpsc::RecvTimeoutError::Timeout);
    }
    true
}

pub fn init(format: Format, level: LevelFilter) {
    // Libraries are never heard: some of them log whole bodies, which could be Secrets.
    let ours = Targets::new().with_target("sexton", level).with_target(AUDIT, level);
    let layer = tracing_subscriber::fmt::layer().with_writer(Stderr::default());
    let registry = tracing_subscriber::registry().with(ours);
    match format {
        Format::Text => registry.with(layer.with_ansi(io::stderr().is_terminal())).init(),
        Format::Json => registry.with(layer.json().flatten_event(true)).init(),
    }
    // A library's panic message could quote a value, too.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(at = panic.location().map(ToString::to_string), "an internal error; please report it");
        flush(Duration::from_secs(1));
    }));
}
