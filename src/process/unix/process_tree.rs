//! Finds and kills the descendants of a process.

use std::os::fd::AsFd;

use rustix::process::{Pid, Signal, getpgid, getpid, kill_process, kill_process_group};

#[cfg(target_os = "macos")]
use super::libproc::{list_children, list_terminal_processes};
use crate::os::has_procfs;

/// Whether the system can list the children of a process.
pub fn can_list_children() -> bool {
    cfg!(target_os = "macos") || has_procfs()
}

/// Lists the threads of `pid`. Without `/proc`, the list is empty.
#[cfg(not(target_os = "macos"))]
pub fn list_threads(pid: Pid) -> impl Iterator<Item = Pid> {
    let directory =
        has_procfs().then(|| std::fs::read_dir(format!("/proc/{pid}/task")).ok()).flatten();
    let entries = directory.into_iter().flatten().flatten();
    entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
}

#[cfg(not(target_os = "macos"))]
fn list_children(pid: Pid) -> Vec<Pid> {
    let read_child_list =
        |thread| std::fs::read_to_string(format!("/proc/{pid}/task/{thread}/children")).ok();
    let child_lists: String = list_threads(pid).filter_map(read_child_list).collect();
    child_lists.split_whitespace().filter_map(|child| Pid::from_raw(child.parse().ok()?)).collect()
}

/// Lists the descendants of `root`, parents before their children. `visit` is called for each
/// process before its children are listed.
pub fn list_descendants(root: Pid, visit: impl Fn(Pid)) -> Vec<Pid> {
    let mut pids = vec![root];
    let mut index = 0;
    while let Some(&pid) = pids.get(index) {
        pids.extend(list_children(pid).into_iter().inspect(|&child| visit(child)));
        index += 1;
    }
    pids.split_off(1)
}

/// Lists the process groups on a terminal, as far as they can be found. Linux needs only the
/// foreground process group, since orphans remain descendants of the subreaper there.
pub fn list_terminal_groups(master: impl AsFd, slave: impl AsFd) -> Vec<Pid> {
    let mut groups = Vec::from_iter(rustix::termios::tcgetpgrp(master).ok());
    groups.extend(
        list_terminal_processes(slave).into_iter().filter_map(|pid| getpgid(Some(pid)).ok()),
    );
    groups
}

#[cfg(not(target_os = "macos"))]
fn list_terminal_processes(_: impl AsFd) -> Vec<Pid> {
    Vec::new()
}

/// Kills the descendants of this process, and the process `groups`, which are all that can be found
/// on some systems.
///
/// All are stopped first. Otherwise one could read end of file when another dies, and treat that as
/// a yes.
pub fn kill_descendants(groups: &[Pid]) {
    // Errors are ignored, since any of these may have exited by now.
    let signal_groups = |signal| {
        for &group in groups {
            let _ = kill_process_group(group, signal);
        }
    };
    signal_groups(Signal::STOP);
    let descendants = list_descendants(getpid(), |pid| {
        let _ = kill_process(pid, Signal::STOP);
    });
    // Children first: when a parent dies, the kernel resumes its stopped process groups.
    for pid in descendants.into_iter().rev() {
        let _ = kill_process(pid, Signal::KILL);
    }
    signal_groups(Signal::KILL);
}

/// Installs a no-op handler for the signals that terminate a process group. Unlike `SIG_IGN`, a
/// handler is not inherited by child programs.
pub fn survive_termination_signals() {
    extern "C" fn handle_signal(_: libc::c_int) {}
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: the handler does nothing. rustix has no call that installs one.
        #[allow(unsafe_code)]
        unsafe {
            libc::signal(signal, handle_signal as extern "C" fn(libc::c_int) as libc::sighandler_t);
        }
    }
}
