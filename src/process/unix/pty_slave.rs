//! The slave side of a pseudo-terminal. Its modes, its unread input, and whether a process is
//! blocked reading it make up a [`TerminalSample`].

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags};
use rustix::process::Pid;
use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector};

#[cfg(not(target_os = "macos"))]
use super::cpu_usage::CpuUsageMonitor;
#[cfg(target_os = "linux")]
use super::linux::ReadStateProbe;
#[cfg(target_os = "macos")]
use super::macos::ReadStateProbe;
use crate::types::{ReadState, TerminalSample};

pub struct PtySlave {
    slave: OwnedFd,
    /// Only for a TUI, whose screen may be complete while it is still busy.
    #[cfg(not(target_os = "macos"))]
    cpu_usage: Option<CpuUsageMonitor>,
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    read_state_probe: ReadStateProbe,
}

/// Keeps a terminal out of canonical mode, in which the driver collects whole lines, until it is
/// dropped.
pub struct NonCanonicalModeGuard(OwnedFd);

fn set_canonical_mode(slave: &OwnedFd, is_canonical: bool) -> io::Result<()> {
    let mut modes = termios::tcgetattr(slave)?;
    modes.local_modes.set(LocalModes::ICANON, is_canonical);
    Ok(termios::tcsetattr(slave, OptionalActions::Now, &modes)?)
}

impl Drop for NonCanonicalModeGuard {
    fn drop(&mut self) {
        let _ = set_canonical_mode(&self.0, true);
    }
}

pub fn open_slave(path: &Path, extra_flags: OFlags) -> io::Result<OwnedFd> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC | extra_flags;
    Ok(rustix::fs::open(path, flags, Mode::empty())?)
}

impl PtySlave {
    /// Opens the slave at `path`. The programs that use it are the descendants of `parent`.
    pub fn open(path: &Path, parent: Pid, is_tui: bool) -> io::Result<Self> {
        let slave = open_slave(path, OFlags::NONBLOCK)?;
        Ok(Self {
            #[cfg(any(target_os = "linux", target_os = "macos"))]
            read_state_probe: ReadStateProbe::new(parent, &slave, is_tui)?,
            slave,
            #[cfg(not(target_os = "macos"))]
            cpu_usage: is_tui.then(CpuUsageMonitor::default),
        })
    }

    pub fn get_local_modes(&self) -> LocalModes {
        termios::tcgetattr(&self.slave).map_or(LocalModes::ICANON, |modes| modes.local_modes)
    }

    pub fn disable_canonical_mode(&self) -> io::Result<NonCanonicalModeGuard> {
        let slave = self.slave.try_clone()?;
        set_canonical_mode(&slave, false)?;
        Ok(NonCanonicalModeGuard(slave))
    }

    /// Returns how many bytes a program could read now.
    pub fn count_unread_bytes(&self) -> usize {
        let query_byte_count = || rustix::io::ioctl_fionread(&self.slave).unwrap_or(0) as usize;
        if !cfg!(target_os = "linux") {
            return query_byte_count();
        }
        // On Linux, written keys reach the slave after a short delay. `poll` waits for that, while
        // `FIONREAD` alone would miss them.
        let mut poll_fds = [PollFd::new(&self.slave, PollFlags::IN)];
        match rustix::event::poll(&mut poll_fds, Some(&Timespec::default())) {
            Ok(0) => 0,
            _ => query_byte_count().max(1),
        }
    }

    /// Reads and discards the unread input. Unlike a flush, this gives the exact number of bytes
    /// that no program has read.
    pub fn retract_input(&self) -> usize {
        rustix::io::read(&self.slave, &mut [0; 4096]).unwrap_or(0)
    }

    pub fn flush_input(&self) {
        let _ = termios::tcflush(&self.slave, QueueSelector::IFlush);
    }

    /// `foreground_group` is `None` if the foreground process group is unknown.
    pub fn take_sample(
        &mut self,
        foreground_group: Option<Pid>,
        unread_byte_count: usize,
    ) -> TerminalSample {
        // Until it has read its input, a blocked program is still at its previous prompt.
        let read_state = match unread_byte_count {
            1.. => ReadState::Running,
            #[cfg(any(target_os = "linux", target_os = "macos"))]
            0 => self.read_state_probe.sample_read_state(foreground_group),
            #[cfg(not(any(target_os = "linux", target_os = "macos")))]
            0 => ReadState::Unknown,
        };
        #[cfg(not(target_os = "macos"))]
        let read_state = match (read_state, &mut self.cpu_usage, foreground_group) {
            (ReadState::Unknown, Some(cpu_usage), Some(foreground_group)) => {
                if cpu_usage.is_busy(foreground_group) {
                    ReadState::PartlyRunning
                } else {
                    ReadState::Unknown
                }
            }
            _ => read_state,
        };
        let modes = self.get_local_modes();
        TerminalSample {
            is_canonical: modes.contains(LocalModes::ICANON),
            is_echo_enabled: modes.contains(LocalModes::ECHO),
            are_signals_enabled: modes.contains(LocalModes::ISIG),
            read_state,
            foreground_group: Pid::as_raw(foreground_group),
            unread_byte_count,
            is_stale: false,
        }
    }
}
