//! Writes keys to the terminal's master, with flow control so that none is lost.
//!
//! That is needed only for a long line in canonical mode, where the driver buffers a line before
//! the program sees it. The driver truncates a line that is too long, so the line is sent in
//! chunks. The driver also drops echo that nobody has read, so writing stays only a little ahead of
//! the echo.

use std::collections::VecDeque;
use std::io;
use std::os::fd::AsFd;

use rustix::termios::LocalModes;

use super::pty_slave::{NonCanonicalModeGuard, PtySlave};
use crate::os::has_procfs;

/// In canonical mode, the driver silently truncates a longer line.
const MAX_CANONICAL_LINE_BYTES: usize = if cfg!(target_os = "linux") { 4095 } else { 1023 };
/// How many bytes may be written ahead of their echo. When the terminal's output buffer is full,
/// echo is dropped, or arrives after the tool's reply.
const MAX_UNECHOED_BYTES: usize = MAX_CANONICAL_LINE_BYTES / 2;
/// Ctrl-U. It erases the line only in canonical mode, so it is left out when that is disabled.
const ERASE_LINE: char = '\x15';

#[derive(Default)]
pub struct PtyWriter {
    queue: VecDeque<u8>,
    /// While the driver echoes a long line, how many more bytes may be written before echo is read.
    echo_window: Option<usize>,
    /// The key that terminates a long line. It is written when the tool has read the rest of the
    /// line, and canonical mode is enabled again.
    pending_terminator: Option<(u8, NonCanonicalModeGuard)>,
}

fn is_line_echo_enabled(terminal: &PtySlave) -> bool {
    terminal.get_local_modes().contains(LocalModes::ICANON | LocalModes::ECHO)
}

impl PtyWriter {
    pub fn enqueue_keys(&mut self, keys: &str, terminal: &PtySlave) {
        if keys.len() <= MAX_CANONICAL_LINE_BYTES
            || !terminal.get_local_modes().contains(LocalModes::ICANON)
        {
            return self.queue.extend(keys.as_bytes());
        }
        self.echo_window = is_line_echo_enabled(terminal).then_some(MAX_UNECHOED_BYTES);
        // On macOS and the BSDs, a program that reads byte by byte would treat the Ctrl-D below as
        // end of file. There, canonical mode is disabled instead, so that the driver delivers the
        // text as it arrives.
        if !has_procfs()
            && let Some((&terminator, text)) = keys.trim_prefix(ERASE_LINE).as_bytes().split_last()
            && let Ok(mode_guard) = terminal.disable_canonical_mode()
        {
            self.queue.extend(text);
            self.pending_terminator = Some((terminator, mode_guard));
            return;
        }
        for chunk in keys.as_bytes().chunks(MAX_CANONICAL_LINE_BYTES) {
            self.queue.extend(chunk);
            // After text, Ctrl-D delivers that text without terminating the line.
            self.queue.push_back(0x04);
        }
        self.queue.pop_back();
    }

    pub fn queued_byte_count(&self) -> usize {
        self.queue.len() + usize::from(self.pending_terminator.is_some())
    }

    /// Whether this writer has temporarily disabled canonical mode.
    pub fn has_switched_mode(&self) -> bool {
        self.pending_terminator.is_some()
    }

    fn is_queue_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn can_write(&self) -> bool {
        !self.is_queue_empty() && self.echo_window != Some(0)
    }

    pub fn write_queued(&mut self, master: impl AsFd) -> io::Result<()> {
        while self.can_write() {
            let keys = self.queue.as_slices().0;
            let byte_count = self.echo_window.map_or(keys.len(), |window| window.min(keys.len()));
            let written_byte_count = rustix::io::write(&master, &keys[..byte_count])?;
            self.queue.drain(..written_byte_count);
            self.echo_window = self.echo_window.map(|window| window - written_byte_count);
        }
        if self.is_queue_empty() {
            self.echo_window = None;
            self.queue.shrink_to(4096);
        }
        Ok(())
    }

    /// Records that `byte_count` bytes of output were read, which allows as many more to be
    /// written.
    pub fn record_output(&mut self, byte_count: usize) {
        self.echo_window =
            self.echo_window.map(|window| MAX_UNECHOED_BYTES.min(window + byte_count));
    }

    /// Called for each sample. If the tool has read all that was written, no more echo will arrive,
    /// so writing continues without it.
    pub fn resume_writing(&mut self, terminal: &PtySlave) {
        if self.echo_window == Some(0) && terminal.count_unread_bytes() == 0 {
            let is_echo_enabled = match self.pending_terminator {
                Some(_) => terminal.get_local_modes().contains(LocalModes::ECHO),
                None => is_line_echo_enabled(terminal),
            };
            self.echo_window = is_echo_enabled.then_some(MAX_UNECHOED_BYTES);
        }
        let is_line_consumed = self.pending_terminator.is_some()
            && self.is_queue_empty()
            && terminal.count_unread_bytes() == 0;
        if is_line_consumed && let Some((terminator, mode_guard)) = self.pending_terminator.take() {
            drop(mode_guard);
            self.queue.push_back(terminator);
        }
    }
}
