//! Determines on Linux whether a process of the foreground process group is blocked reading the
//! terminal. That distinguishes a tool that waits at its prompt from one that only pauses.
//!
//! `/proc/PID/task/TID/syscall` shows the system call that a thread is blocked in, with its
//! arguments. For `select`, `poll` and `epoll`, the descriptors that it waits for are looked up
//! too.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;

use rustix::fs::{AtFlags, statat};
use rustix::process::{Pid, getpgid};

use super::process_tree;
use crate::os;
use crate::types::ReadState;

/// The maximum number of descriptors that are examined for one `select` or `poll`.
const MAX_DESCRIPTOR_COUNT: u64 = 1024;
/// How often `last_reader` is probed while it is running, before all threads are searched.
const MAX_RETRY_COUNT: usize = 4;

pub struct ReadStateProbe {
    /// The process whose descendants are searched. `None` where `/proc` does not show system calls.
    parent: Option<Pid>,
    /// The terminal's device number.
    device: u64,
    /// A process counts as blocked only if none of its threads is running.
    checks_all_threads: bool,
    /// The thread that was last found blocked on the terminal. It is nearly always the same one.
    last_reader: Option<ThreadProbe>,
}

struct ThreadProbe {
    pid: Pid,
    is_main_thread: bool,
    syscall_file: File,
    /// `/proc/PID/fd`. It is kept open, since paths in `/proc` are slow to resolve.
    fd_directory: File,
}

/// What a blocked system call waits for.
struct BlockedSyscall {
    descriptors: Vec<u64>,
    /// It has a timeout, or may have one, so it can return without any input.
    has_timeout: bool,
}

impl ReadStateProbe {
    pub fn new(parent: Pid, slave: &OwnedFd, checks_all_threads: bool) -> io::Result<Self> {
        let files = ["/proc/thread-self/syscall", "/proc/thread-self/children"];
        let is_supported = os::has_procfs() && files.iter().all(|file| fs::metadata(file).is_ok());
        let parent = is_supported.then_some(parent);
        Ok(Self {
            parent,
            device: rustix::fs::fstat(slave)?.st_rdev,
            checks_all_threads,
            last_reader: None,
        })
    }

    pub fn sample_read_state(&mut self, foreground_group: Option<Pid>) -> ReadState {
        let read_state = self.find_blocked_reader(foreground_group);
        let has_running_thread = |ThreadProbe { pid, .. }: &ThreadProbe| {
            let read_syscall = |tid| fs::read(format!("/proc/{pid}/task/{tid}/syscall"));
            process_tree::list_threads(*pid)
                .any(|tid| read_syscall(tid).is_ok_and(|line| line.starts_with(b"running")))
        };
        let is_partly_running = self.checks_all_threads
            && read_state >= ReadState::Polling
            && self.last_reader.as_ref().is_some_and(has_running_thread);
        if is_partly_running { ReadState::PartlyRunning } else { read_state }
    }

    fn find_blocked_reader(&mut self, foreground_group: Option<Pid>) -> ReadState {
        let Some(parent) = self.parent else { return ReadState::Unknown };
        let is_in_foreground = |pid: Pid| {
            foreground_group.is_none_or(|group| group == pid || getpgid(Some(pid)) == Ok(group))
        };
        if let Some(thread) =
            self.last_reader.as_ref().filter(|thread| is_in_foreground(thread.pid))
        {
            // The prompt may have been read just before its thread blocks. A retry is much faster
            // than searching every thread.
            for _ in 0..MAX_RETRY_COUNT {
                match thread.get_read_state(self.device) {
                    Ok(Some(ReadState::Running)) | Err(_) => break,
                    Ok(Some(read_state)) => return read_state,
                    Ok(None) => std::thread::yield_now(),
                }
            }
        }
        let mut fallback_state = ReadState::Running;
        for pid in process_tree::list_descendants(parent, |_| ())
            .into_iter()
            .filter(|&pid| is_in_foreground(pid))
        {
            for tid in process_tree::list_threads(pid) {
                let thread = ThreadProbe::open(pid, tid);
                match thread.and_then(|thread| Ok((thread.get_read_state(self.device)?, thread))) {
                    Ok((None | Some(ReadState::Running), _)) => {}
                    Ok((Some(read_state), thread)) => {
                        self.last_reader = Some(thread);
                        return read_state;
                    }
                    // `/proc` denies access to programs such as ssh and sudo.
                    Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                        fallback_state = ReadState::Unknown
                    }
                    Err(_) => {}
                }
            }
        }
        fallback_state
    }
}

impl ThreadProbe {
    fn open(pid: Pid, tid: Pid) -> io::Result<Self> {
        let syscall_file = File::open(format!("/proc/{pid}/task/{tid}/syscall"))?;
        let fd_directory = File::open(format!("/proc/{pid}/fd"))?;
        Ok(Self { pid, is_main_thread: tid == pid, syscall_file, fd_directory })
    }

    /// Returns `None` if the thread is on a CPU or runnable.
    fn get_read_state(&self, terminal_device: u64) -> io::Result<Option<ReadState>> {
        let mut buffer = [0; 256];
        let length = self.syscall_file.read_at(&mut buffer, 0)?;
        let syscall_line = String::from_utf8_lossy(&buffer[..length]);
        if syscall_line.starts_with("running") {
            return Ok(None);
        }
        let Some(BlockedSyscall { descriptors, has_timeout }) =
            self.parse_blocked_syscall(&syscall_line)?
        else {
            return Ok(Some(ReadState::Running));
        };
        let is_terminal = |fd: &u64| {
            let stat = statat(&self.fd_directory, fd.to_string(), AtFlags::empty());
            let dev_tty = rustix::fs::makedev(5, 0);
            stat.is_ok_and(|stat| [terminal_device, dev_tty].contains(&stat.st_rdev))
        };
        if !descriptors.iter().any(is_terminal) {
            return Ok(Some(ReadState::Running));
        }
        // Only the main thread counts. Some programs read keys on another thread while they are
        // busy.
        let is_plain_read = descriptors.len() == 1 && !has_timeout && self.is_main_thread;
        Ok(Some(if is_plain_read { ReadState::BlockedInRead } else { ReadState::Polling }))
    }

    /// Parses `syscall_line`, which holds the call's number, and its arguments in hex. Returns
    /// `None` if the call does not wait for input.
    fn parse_blocked_syscall(&self, syscall_line: &str) -> io::Result<Option<BlockedSyscall>> {
        let mut fields = syscall_line.split_ascii_whitespace();
        let number = fields.next().and_then(|field| field.parse::<libc::c_long>().ok());
        let args: Vec<_> =
            fields.filter_map(|field| u64::from_str_radix(field.get(2..)?, 16).ok()).collect();
        let (Some(number), &[a0, a1, a2, _, a4, ..]) = (number, &args[..]) else { return Ok(None) };
        let (descriptors, has_timeout) = match number {
            libc::SYS_read | libc::SYS_readv | libc::SYS_splice => (vec![a0], false),
            libc::SYS_pselect6 => (self.list_select_descriptors(a1, a0)?, a4 != 0),
            libc::SYS_ppoll => (self.list_poll_descriptors(a0, a1)?, a2 != 0),
            libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => {
                (self.list_epoll_descriptors(a0)?, true)
            }
            #[cfg(target_arch = "x86_64")]
            libc::SYS_select => (self.list_select_descriptors(a1, a0)?, a4 != 0),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_poll => (self.list_poll_descriptors(a0, a1)?, a2 as i32 >= 0),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_epoll_wait => (self.list_epoll_descriptors(a0)?, true),
            _ => return Ok(None),
        };
        Ok(Some(BlockedSyscall { descriptors, has_timeout }))
    }

    fn read_memory(&self, address: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; if address == 0 { 0 } else { length as usize }];
        File::open(format!("/proc/{}/mem", self.pid))?.read_exact_at(&mut bytes, address)?;
        Ok(bytes)
    }

    /// The descriptors in the `fd_set` that `select` was given for reading.
    fn list_select_descriptors(&self, set_address: u64, count: u64) -> io::Result<Vec<u64>> {
        let count = count.min(MAX_DESCRIPTOR_COUNT);
        let bits = self.read_memory(set_address, count.div_ceil(8))?;
        let is_set =
            |fd: &u64| bits.get(*fd as usize / 8).is_some_and(|byte| byte >> (fd % 8) & 1 == 1);
        Ok((0..count).filter(is_set).collect())
    }

    /// The descriptors with `POLLIN` in an array of `pollfd`. Each has 4 bytes for the descriptor,
    /// then 2 for its events.
    fn list_poll_descriptors(&self, array_address: u64, count: u64) -> io::Result<Vec<u64>> {
        let bytes = self.read_memory(array_address, count.min(MAX_DESCRIPTOR_COUNT) * 8)?;
        let parse_pollfd = |&[a, b, c, d, e, f, ..]: &[u8; 8]| {
            let has_pollin = i16::from_ne_bytes([e, f]) & libc::POLLIN != 0;
            u64::try_from(i32::from_ne_bytes([a, b, c, d])).ok().filter(|_| has_pollin)
        };
        Ok(bytes.as_chunks().0.iter().filter_map(parse_pollfd).collect())
    }

    /// The descriptors that an epoll instance watches for input. Each has a line in its `fdinfo`
    /// that starts like `tfd: 0 events: 19`.
    fn list_epoll_descriptors(&self, epoll_fd: u64) -> io::Result<Vec<u64>> {
        let info = fs::read_to_string(format!("/proc/{}/fdinfo/{epoll_fd}", self.pid))?;
        let parse_line = |line: &str| {
            let mut fields = line.strip_prefix("tfd:")?.split_whitespace();
            let (fd, events) =
                (fields.next()?.parse().ok()?, u32::from_str_radix(fields.nth(1)?, 16).ok()?);
            (events & libc::EPOLLIN as u32 != 0).then_some(fd)
        };
        Ok(info.lines().filter_map(parse_line).collect())
    }
}
