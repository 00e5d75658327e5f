//! A wall clock that jumps under a running process, while its monotonic clock goes on as before.

use std::fs;

use crate::jiff::SignedDuration;
use crate::tools::libfaketime;
use crate::{Sexton, scratch_file, script};

/// The wall clock of every process that [`Self::sexton`] starts. At first it is right.
pub struct WallClock {
    offset_file: String,
    launcher: String,
}

impl WallClock {
    pub const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);

    pub fn new(sexton: Sexton) -> Self {
        let library = libfaketime().unwrap_or_else(|error| panic!("{error:#}"));
        let offset_file = scratch_file("offset", "+0\n");
        let launch = format!(
            "LD_PRELOAD='{}' FAKETIME_TIMESTAMP_FILE='{offset_file}' FAKETIME_NO_CACHE=1 DONT_FAKE_MONOTONIC=1 \
             NO_FAKE_STAT=1 exec '{}' \"$@\"",
            library.display(),
            sexton.command(&[]).get_program().display(),
        );
        Self { launcher: script("sexton", &launch), offset_file }
    }

    /// The binary, on this clock.
    pub fn sexton(&self) -> Sexton<'_> {
        Sexton::at(&self.launcher)
    }

    /// Puts the clock this far ahead of the true time, at once.
    pub fn set_offset(&self, offset: SignedDuration) {
        // Renamed into place, so that no reader sees half of it.
        let next = format!("{}.next", self.offset_file);
        fs::write(&next, format!("{:+}\n", offset.as_secs())).expect("write the offset");
        fs::rename(next, &self.offset_file).expect("move the clock");
    }
}
