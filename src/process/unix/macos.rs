//! Determines the [`ReadState`] of a terminal on macOS. The system does not report which call a
//! thread is blocked in, so a plain read of the terminal looks like any other wait. This is
//! compiled, but has never been run.

use std::io;
use std::os::fd::OwnedFd;

use rustix::process::Pid;
use rustix::termios::{self, LocalModes};

use super::{libproc, process_tree};
use crate::types::ReadState;

pub struct ReadStateProbe {
    /// The process whose descendants are examined when the foreground group is unknown.
    parent: Pid,
    slave: OwnedFd,
    /// A process counts as blocked only if none of its threads is running.
    checks_all_threads: bool,
}

impl ReadStateProbe {
    pub fn new(parent: Pid, slave: &OwnedFd, checks_all_threads: bool) -> io::Result<Self> {
        Ok(Self { parent, slave: slave.try_clone()?, checks_all_threads })
    }

    pub fn sample_read_state(&mut self, foreground_group: Option<Pid>) -> ReadState {
        let pids = match foreground_group {
            Some(group) => libproc::list_group_members(group),
            None => process_tree::list_descendants(self.parent, |_| ()),
        };
        // Programs such as sudo can't be inspected.
        let tasks: Option<Vec<_>> = pids.iter().map(|&pid| libproc::get_task_info(pid)).collect();
        let Some(tasks) = tasks.filter(|tasks| !tasks.is_empty()) else {
            return ReadState::Unknown;
        };
        if tasks.iter().all(|task| task.pti_numrunning >= task.pti_threadnum) {
            return ReadState::Running;
        }
        if self.checks_all_threads && tasks.iter().any(|task| task.pti_numrunning > 0) {
            return ReadState::PartlyRunning;
        }
        // An idle event loop is assumed to poll the terminal if that is in raw mode.
        let is_raw = termios::tcgetattr(&self.slave)
            .is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ICANON));
        let has_idle_event_loop = |&pid: &Pid| {
            let mut kqueues = libproc::list_kqueues(pid).into_iter();
            kqueues.any(|kqueue| libproc::is_sleeping_in_kqueue(pid, kqueue))
        };
        if is_raw && pids.iter().any(has_idle_event_loop) {
            ReadState::Polling
        } else {
            ReadState::Unknown
        }
    }
}
