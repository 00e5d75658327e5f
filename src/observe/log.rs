//! Logs, on standard error.

use std::io::{self, IsTerminal};
use std::sync::LazyLock;

use indicatif::MultiProgress;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Progress bars are drawn through this, so that log lines go above them.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

struct Stderr;

impl io::Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        BARS.suspend(|| io::stderr().write_all(line)).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn init(format: Format, level: LevelFilter) {
    // Libraries are never heard: some of them log whole bodies, which could be Secrets.
    let ours = Targets::new().with_target("sexton", level).with_target("audit", level);
    let layer = tracing_subscriber::fmt::layer().with_writer(|| Stderr);
    let registry = tracing_subscriber::registry().with(ours);
    match format {
        Format::Text => registry.with(layer.with_ansi(io::stderr().is_terminal())).init(),
        Format::Json => registry.with(layer.json().flatten_event(true)).init(),
    }
    // A library's panic message could quote a value, too.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(at = panic.location().map(ToString::to_string), "an internal error; please report it")
    }));
}
