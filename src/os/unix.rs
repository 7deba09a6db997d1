//! The Unix implementation of the operating system services.

use std::ffi::OsString;
use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::unix::pipe;

/// The longest message that can be passed to a program as an argument. It is a little less than
/// what Linux allows for one argument or environment variable.
pub const MAX_ARGUMENT_BYTES: usize = 127 * 1024;

/// A new terminal's descriptors can leak into a child that is spawned at the same time, so opening
/// a terminal and spawning a child both hold this lock.
pub fn lock_spawning() -> MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::new(());
    LOCK.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Spawns `command` in a new process group, so that signals for acp-wrap's group don't reach it.
pub fn spawn_command(command: &mut Command) -> io::Result<Child> {
    let _spawn_lock = lock_spawning();
    command.process_group(0).spawn()
}

/// Raises the limit on open files towards `target_count`, and returns the resulting limit, capped
/// at `target_count`.
pub fn raise_open_file_limit(target_count: u64) -> u64 {
    let get_limit =
        || getrlimit(Resource::Nofile).current.unwrap_or(target_count).min(target_count);
    if get_limit() < target_count {
        let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
        let current = Some(maximum.unwrap_or(target_count).min(target_count));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
    }
    get_limit()
}

/// Whether `/proc` can be used. `ACP_WRAP_NO_PROC` turns it off, to behave as on other systems.
pub fn has_procfs() -> bool {
    static HAS_PROCFS: LazyLock<bool> = LazyLock::new(|| {
        cfg!(target_os = "linux")
            && std::env::var_os("ACP_WRAP_NO_PROC").is_none()
            && Path::new("/proc/self").exists()
    });
    *HAS_PROCFS
}

/// Returns a non-blocking duplicate of `fd` if it is a pipe or a socket. The event loop can poll
/// those itself, which saves a thread switch per message. Regular files can't be polled, and a
/// terminal is shared with other programs that expect it to block.
fn clone_if_pollable(fd: BorrowedFd) -> Option<OwnedFd> {
    let file = File::from(fd.try_clone_to_owned().ok()?);
    let file_type = file.metadata().ok()?.file_type();
    let is_pollable = (file_type.is_fifo() || file_type.is_socket())
        && rustix::io::ioctl_fionbio(&file, true).is_ok();
    is_pollable.then(|| file.into())
}

pub fn open_stdin() -> io::Result<Box<dyn AsyncRead + Send + Unpin>> {
    Ok(match clone_if_pollable(io::stdin().as_fd()) {
        Some(fd) => Box::new(pipe::Receiver::from_owned_fd_unchecked(fd)?),
        None => Box::new(tokio::io::stdin()),
    })
}

pub fn open_stdout() -> io::Result<Box<dyn AsyncWrite + Send + Unpin>> {
    Ok(match clone_if_pollable(io::stdout().as_fd()) {
        Some(fd) => Box::new(pipe::Sender::from_owned_fd_unchecked(fd)?),
        None => Box::new(tokio::io::stdout()),
    })
}

/// Makes `socket` fail when its peer has acknowledged nothing for `timeout`. It has an effect only
/// on Linux.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn set_tcp_user_timeout(socket: &tokio::net::TcpStream, timeout: Duration) {
    #[cfg(target_os = "linux")]
    let _ = rustix::net::sockopt::set_tcp_user_timeout(socket, timeout.as_millis() as u32);
}

/// Creates a file that only its owner can read. Fails if `path` exists.
pub fn create_private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)
}

pub fn create_private_directories(path: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn create_symlink(target: &Path, link_path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link_path)
}

/// Replaces this process with `command`. Returns only if that fails.
pub fn exec_command(command: &mut Command) -> io::Error {
    command.exec()
}

pub fn create_private_temp_directory(prefix: &str) -> io::Result<tempfile::TempDir> {
    let owner_only = std::fs::Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix(prefix).permissions(owner_only).tempdir()
}

pub fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(std::ffi::OsStr::from_bytes(bytes))
}

/// Returns when the file or its metadata last changed (`ctime`). Unlike the modification time, no
/// program can set it.
pub fn get_change_time(metadata: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH
        + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

pub fn get_inode(metadata: &Metadata) -> u64 {
    metadata.ino()
}

pub fn has_hard_links(metadata: &Metadata) -> bool {
    metadata.nlink() > 1
}

pub fn get_permission_bits(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

pub fn set_permission_bits(path: &Path, bits: u32) -> io::Result<()> {
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(bits))
}

/// Resets the signal settings that acp-wrap may have inherited. With SIGCHLD ignored, it would get
/// no exit status, and with signals blocked, no tool could be interrupted. Call this before there
/// is a second thread.
#[allow(unsafe_code)]
pub fn reset_signals() {
    // SAFETY: the set is initialised before it is used. rustix has neither call.
    unsafe {
        let mut empty_set = std::mem::zeroed();
        libc::sigemptyset(&mut empty_set);
        libc::sigprocmask(libc::SIG_SETMASK, &empty_set, std::ptr::null_mut());
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
    }
}

/// Removes the secret environment variable `name`, and returns its value. Call this before there
/// is a second thread.
#[allow(unsafe_code)]
pub fn take_env_variable(name: &str) -> Option<OsString> {
    let value = std::env::var_os(name)?;
    // `ps` and `/proc` show the initial environment block, so the value is overwritten there.
    if let Ok(name) = std::ffi::CString::new(name) {
        // SAFETY: the variable is set, so `getenv` points to its `value.len()` bytes.
        unsafe { libc::getenv(name.as_ptr()).write_bytes(b'*', value.len()) };
    }
    // SAFETY: no other thread can be reading the environment.
    unsafe { std::env::remove_var(name) };
    Some(value)
}

/// Maps the argument `/dev/null` to this system's null device, and returns any other `arg` as is.
pub fn map_null_device(arg: &str) -> &str {
    arg
}
