//! A tool on a pseudo-terminal, as the child of a supervisor process.
//!
//! Some methods take an `inner_terminal`. A tool may run a shell command on a pseudo-terminal of
//! its own, and forward its input to that. While the command runs, the state of that terminal is
//! the relevant one.

#[cfg(not(target_os = "macos"))]
mod cpu_usage;
#[cfg(target_os = "macos")]
mod libproc;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
mod pipes;
mod process_group;
mod process_tree;
mod pty_slave;
mod pty_writer;
pub mod shell_shim;
pub mod supervisor;

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::task::{Context, Poll};

use anyhow::{Context as _, Result};
use pipes::{StdinPipe, StdoutPipe, read_available};
use pty_slave::PtySlave;
use pty_writer::PtyWriter;
use rustix::fs::OFlags;
use rustix::process::{Signal, kill_process_group};
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, OutputModes};
use supervisor::Supervisor;
use tokio::io::unix::AsyncFd;

use super::ProcessEvent;
use super::spawn_options::{SpawnOptions, StdinSource};
use crate::types::TerminalSample;

/// A read that returns fewer bytes than this has emptied the terminal's buffer.
const SHORT_READ_BYTES: usize = 256;

/// A running tool. Dropping it kills the tool and all its descendants, and writes no keys.
pub struct Process {
    /// Not portable-pty's writer: dropping that sends Enter, which would accept a pending
    /// confirmation.
    master: AsyncFd<OwnedFd>,
    stdout_pipe: Option<StdoutPipe>,
    stdin_pipe: Option<StdinPipe>,
    terminal: PtySlave,
    supervisor: Supervisor,
    writer: PtyWriter,
    /// Keys have been written since the last sample that found no unread input.
    may_have_unread_input: bool,
}

impl Process {
    pub fn spawn(options: &SpawnOptions) -> Result<Self> {
        let (master, slave, slave_path) =
            open_terminal(options).context("cannot open a terminal")?;
        let stdout_pipe = options.stdout_pipe.as_deref().map(StdoutPipe::open);
        let stdout_pipe = stdout_pipe.transpose().context("cannot create a pipe")?;
        let stdin_pipe = match &options.stdin {
            StdinSource::Pipe(path) => Some(StdinPipe::open(path).context("cannot create a pipe")?),
            StdinSource::Terminal | StdinSource::File(_) => None,
        };
        let supervisor =
            Supervisor::spawn(options, &master, &slave).context("cannot start the supervisor")?;
        // SAFETY: an `OwnedFd` stays open and the same for as long as its owner lives.
        #[allow(unsafe_code)]
        let master = unsafe { AsyncFd::register(master) }.map_err(io::Error::from)?;
        Ok(Self {
            master,
            stdout_pipe,
            stdin_pipe,
            terminal: PtySlave::open(&slave_path, supervisor.pid(), options.is_tui)?,
            supervisor,
            writer: PtyWriter::default(),
            may_have_unread_input: false,
        })
    }

    /// Returns when the tool and its descendants have exited, and the temporary directory is
    /// removed.
    pub async fn shutdown(&mut self) {
        self.supervisor.shutdown().await;
    }

    /// Kills the tool and all its descendants.
    pub fn kill(&mut self) {
        self.supervisor.kill();
    }

    /// Kills the tool, but keeps the session's directories for the process that replaces it.
    pub fn kill_for_restart(mut self) {
        self.supervisor.kill_for_restart();
    }

    pub fn resize(&self, row_count: u16) {
        if let Ok(size) = termios::tcgetwinsize(&self.master) {
            let _ =
                termios::tcsetwinsize(&self.master, termios::Winsize { ws_row: row_count, ..size });
        }
    }

    pub fn write_keys(&mut self, keys: &str, inner_terminal: Option<&mut PtySlave>) {
        self.writer.enqueue_keys(keys, inner_terminal.unwrap_or(&mut self.terminal));
        let _ = self.writer.write_queued(&self.master);
        self.may_have_unread_input = true;
    }

    /// Writes `bytes` to the tool's stdin, if that is a pipe. It never blocks.
    pub fn write_stdin(&mut self, bytes: Vec<u8>) {
        if let Some(stdin_pipe) = &mut self.stdin_pipe {
            stdin_pipe.write_or_queue(bytes);
        }
    }

    /// Removes the unread input from the terminal, and returns its byte count. Input that the tool
    /// has yet to forward to `inner_terminal` is retracted when it arrives there.
    pub fn retract_input(&self, inner_terminal: Option<&mut PtySlave>) -> usize {
        inner_terminal.as_deref().unwrap_or(&self.terminal).retract_input()
    }

    pub fn flush_input(&mut self, inner_terminal: Option<&mut PtySlave>) {
        self.writer = PtyWriter::default();
        self.terminal.flush_input();
        if let Some(inner_terminal) = inner_terminal {
            inner_terminal.flush_input();
        }
    }

    /// Wakes the foreground process group with SIGWINCH. That is harmless: programs expect it at
    /// any time, and find the window size unchanged.
    pub fn send_sigwinch(&self) {
        self.signal_foreground_group(Signal::WINCH);
    }

    pub fn terminate_foreground_group(&self) {
        self.signal_foreground_group(Signal::TERM);
    }

    /// Suspends the tool until [`Self::resume`]. Returns whether this system supports that.
    pub fn pause(&self) -> bool {
        self.signal_foreground_group(Signal::STOP);
        true
    }

    pub fn resume(&self) {
        self.signal_foreground_group(Signal::CONT);
    }

    /// Like [`Self::kill`], but the tool gets no signal that it can handle first.
    pub fn kill_immediately(&mut self) {
        self.signal_foreground_group(Signal::KILL);
        self.kill();
    }

    fn signal_foreground_group(&self, signal: Signal) {
        if let Ok(group) = termios::tcgetpgrp(&self.master) {
            let _ = kill_process_group(group, signal);
        }
    }

    /// Writes the queued input, and polls for output and for the tool's exit. If `buffer` is
    /// `None`, it only writes.
    pub fn poll_event(
        &mut self,
        cx: &mut Context,
        buffer: Option<&mut [u8]>,
    ) -> Poll<ProcessEvent> {
        while self.writer.can_write() && self.master.poll_write_ready(cx).is_ready() {
            match self.writer.write_queued(&self.master) {
                Ok(()) => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    if let Poll::Ready(Ok(mut guard)) = self.master.poll_write_ready(cx) {
                        guard.clear_ready();
                    }
                }
                Err(_) => self.writer = PtyWriter::default(),
            }
        }
        if let Some(stdin_pipe) = &mut self.stdin_pipe {
            stdin_pipe.poll_write(cx);
        }
        let Some(buffer) = buffer else { return Poll::Pending };
        if let Poll::Ready(exit) = self.supervisor.poll_exit(cx) {
            return Poll::Ready(ProcessEvent::Exited(exit));
        }
        while let Poll::Ready(Ok(mut guard)) = self.master.poll_read_ready(cx) {
            // One read per call: the tool refills the terminal's buffer while this chunk is
            // processed.
            match rustix::io::retry_on_intr(|| rustix::io::read(&self.master, &mut *buffer)) {
                Ok(byte_count @ 1..) => {
                    // The terminal's buffer is empty, and new output will wake the task. This saves
                    // a read that would return `EAGAIN`.
                    if byte_count < SHORT_READ_BYTES {
                        guard.clear_ready();
                    }
                    self.writer.record_output(byte_count);
                    return Poll::Ready(ProcessEvent::TerminalOutput(byte_count));
                }
                _ => guard.clear_ready(),
            }
        }
        match &mut self.stdout_pipe {
            Some(stdout_pipe) => {
                stdout_pipe.poll_readable(cx).map(|()| ProcessEvent::StdoutReadable)
            }
            None => Poll::Pending,
        }
    }

    /// Reads until the terminal is empty or `buffer` is full, without blocking.
    pub fn read_terminal(&mut self, buffer: &mut [u8]) -> usize {
        let byte_count = read_available(&self.master, buffer);
        self.writer.record_output(byte_count);
        byte_count
    }

    /// Reads until the stdout pipe is empty or `buffer` is full, without blocking.
    pub fn read_stdout_pipe(&mut self, buffer: &mut [u8]) -> usize {
        self.stdout_pipe.as_mut().map_or(0, |stdout_pipe| stdout_pipe.read_available(buffer))
    }

    /// Samples `inner_terminal` while the shell shim runs a command, and otherwise the tool's
    /// terminal.
    pub fn sample_terminal(&mut self, inner_terminal: Option<&mut PtySlave>) -> TerminalSample {
        if let Some(stdin_pipe) = &self.stdin_pipe {
            return TerminalSample {
                unread_byte_count: stdin_pipe.count_unread_bytes(),
                ..TerminalSample::default()
            };
        }
        self.writer.resume_writing(inner_terminal.as_deref().unwrap_or(&self.terminal));
        let unread_byte_count = if self.may_have_unread_input {
            self.writer.queued_byte_count() + self.terminal.count_unread_bytes()
        } else {
            0
        };
        self.may_have_unread_input = unread_byte_count > 0;
        let mut sample = match inner_terminal {
            Some(inner_terminal) => inner_terminal
                .take_sample(None, unread_byte_count + inner_terminal.count_unread_bytes()),
            None => {
                self.terminal.take_sample(termios::tcgetpgrp(&self.master).ok(), unread_byte_count)
            }
        };
        // The sample must show the tool's own mode, not the writer's temporary one for a long line.
        sample.is_canonical |= self.writer.has_switched_mode();
        sample
    }
}

/// Returns the master, the slave, and the slave's path.
fn open_terminal(options: &SpawnOptions) -> Result<(OwnedFd, OwnedFd, PathBuf)> {
    let _spawn_lock = crate::os::lock_spawning();
    let size = portable_pty::PtySize {
        rows: options.row_count,
        cols: options.column_count,
        ..Default::default()
    };
    let pair = portable_pty::native_pty_system().openpty(size)?;
    let master_fd = pair.master.as_raw_fd().context("it has no descriptor")?;
    // SAFETY: `pair` keeps the descriptor open, and portable-pty exposes it only as a raw
    // descriptor.
    #[allow(unsafe_code)]
    let master = unsafe { BorrowedFd::borrow_raw(master_fd) }.try_clone_to_owned()?;
    let slave_path = pair.master.tty_name().context("it has no name")?;
    let slave = pty_slave::open_slave(&slave_path, OFlags::empty())?;
    rustix::io::ioctl_fionbio(&master, true)?;
    let mut modes = termios::tcgetattr(&slave)?;
    modes.input_modes |= InputModes::IUTF8;
    if options.accepts_bare_line_feeds && cfg!(target_os = "linux") {
        modes.output_modes -= OutputModes::OPOST;
    }
    // Otherwise a cancel would put `^C` into the reply.
    modes.local_modes -= LocalModes::ECHOCTL;
    // Otherwise Ctrl-C would discard unread output, such as a prompt that the tool has just
    // printed.
    modes.local_modes |= LocalModes::NOFLSH;
    termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
    Ok((master, slave, slave_path))
}
