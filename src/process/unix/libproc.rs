//! Bindings to macOS's libproc. This is compiled, but has never been run.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::os::fd::AsFd;

use rustix::process::Pid;

// From <sys/proc_info.h>.
const PROC_PGRP_ONLY: u32 = 2;
const PROC_TTY_ONLY: u32 = 3;
const PROC_PPID_ONLY: u32 = 6;
const PROC_PIDFDKQUEUEINFO: c_int = 7;
const PROC_KQUEUE_SLEEP: u32 = 2;

#[repr(C)]
struct KqueueFdInfo {
    file_info: [u64; 3],
    stat: libc::vinfo_stat,
    state: u32,
    reserved: u32,
}

/// The maximum number of processes or descriptors in one list.
const MAX_LIST_ITEM_COUNT: usize = 4096;

fn list_pids(filter: u32, value: u32) -> Vec<Pid> {
    let mut pids = vec![0; MAX_LIST_ITEM_COUNT];
    let size = size_of_val(&pids[..]) as c_int;
    // SAFETY: `pids` has `size` bytes.
    let byte_count = unsafe { libc::proc_listpids(filter, value, pids.as_mut_ptr().cast(), size) };
    pids.truncate(byte_count.max(0) as usize / size_of::<c_int>());
    pids.into_iter().filter_map(Pid::from_raw).collect()
}

pub fn list_children(parent: Pid) -> Vec<Pid> {
    list_pids(PROC_PPID_ONLY, parent.as_raw_pid() as u32)
}

pub fn list_group_members(group: Pid) -> Vec<Pid> {
    list_pids(PROC_PGRP_ONLY, group.as_raw_pid() as u32)
}

/// Lists the processes whose controlling terminal is `slave`, including orphans.
pub fn list_terminal_processes(slave: impl AsFd) -> Vec<Pid> {
    rustix::fs::fstat(slave)
        .map_or(Vec::new(), |stat| list_pids(PROC_TTY_ONLY, stat.st_rdev as u32))
}

pub fn get_task_info(pid: Pid) -> Option<libc::proc_taskinfo> {
    let size = size_of::<libc::proc_taskinfo>() as c_int;
    // SAFETY: `info` holds only integers, and is the structure for `PROC_PIDTASKINFO`.
    unsafe {
        let mut info: libc::proc_taskinfo = std::mem::zeroed();
        let buffer = (&raw mut info).cast();
        let byte_count =
            libc::proc_pidinfo(pid.as_raw_pid(), libc::PROC_PIDTASKINFO, 0, buffer, size);
        (byte_count == size).then_some(info)
    }
}

pub fn list_kqueues(pid: Pid) -> Vec<c_int> {
    let mut descriptors =
        vec![libc::proc_fdinfo { proc_fd: 0, proc_fdtype: 0 }; MAX_LIST_ITEM_COUNT];
    let (buffer, size) = (descriptors.as_mut_ptr().cast(), size_of_val(&descriptors[..]) as c_int);
    // SAFETY: `buffer` has `size` bytes.
    let byte_count =
        unsafe { libc::proc_pidinfo(pid.as_raw_pid(), libc::PROC_PIDLISTFDS, 0, buffer, size) };
    descriptors.truncate(byte_count.max(0) as usize / size_of::<libc::proc_fdinfo>());
    descriptors.retain(|descriptor| descriptor.proc_fdtype == libc::PROX_FDTYPE_KQUEUE as u32);
    descriptors.iter().map(|descriptor| descriptor.proc_fd).collect()
}

/// Whether a thread of `pid` is sleeping on the descriptor `kqueue`.
pub fn is_sleeping_in_kqueue(pid: Pid, kqueue: c_int) -> bool {
    let size = size_of::<KqueueFdInfo>() as c_int;
    // SAFETY: `info` holds only integers, and is the structure for `PROC_PIDFDKQUEUEINFO`.
    unsafe {
        let mut info: KqueueFdInfo = std::mem::zeroed();
        let buffer = (&raw mut info).cast();
        libc::proc_pidfdinfo(pid.as_raw_pid(), kqueue, PROC_PIDFDKQUEUEINFO, buffer, size) == size
            && info.state & PROC_KQUEUE_SLEEP != 0
    }
}
