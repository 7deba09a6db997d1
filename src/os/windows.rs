//! The Windows implementation of the operating system services. A user's own directories are
//! already private here.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io;
use std::os::windows::fs::{symlink_dir, symlink_file};
use std::path::Path;
use std::process::{Child, Command};
use std::time::SystemTime;

/// The longest message that can be passed to a program as an argument. It is a little less than
/// what Windows allows for a whole command line.
pub const MAX_ARGUMENT_BYTES: usize = 30 * 1024;

pub fn spawn_command(command: &mut Command) -> io::Result<Child> {
    command.spawn()
}

/// Windows has no such limit.
pub fn raise_open_file_limit(target_count: u64) -> u64 {
    target_count
}

pub fn open_stdin() -> io::Result<tokio::io::Stdin> {
    Ok(tokio::io::stdin())
}

pub fn open_stdout() -> io::Result<tokio::io::Stdout> {
    Ok(tokio::io::stdout())
}

pub fn set_tcp_user_timeout(_: &tokio::net::TcpStream, _: std::time::Duration) {}

pub fn create_private_file(path: &Path) -> io::Result<File> {
    File::create_new(path)
}

pub fn create_private_directories(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
}

pub fn create_symlink(target: &Path, link_path: &Path) -> io::Result<()> {
    if target.is_dir() { symlink_dir(target, link_path) } else { symlink_file(target, link_path) }
}

/// Runs `command`, and exits with its exit code. Returns only if that fails.
pub fn exec_command(command: &mut Command) -> io::Error {
    command
        .status()
        .map_or_else(|error| error, |status| std::process::exit(status.code().unwrap_or(1)))
}

pub fn create_private_temp_directory(prefix: &str) -> io::Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix(prefix).tempdir()
}

/// git prints paths as UTF-8 here.
pub fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(str::from_utf8(bytes).unwrap_or_default())
}

pub fn get_change_time(metadata: &Metadata) -> SystemTime {
    metadata.modified().unwrap_or_else(|_| SystemTime::now())
}

/// Zero means that there is no inode number, as in git's index.
pub fn get_inode(_: &Metadata) -> u64 {
    0
}

pub fn has_hard_links(_: &Metadata) -> bool {
    false
}

pub fn get_permission_bits(_: &Metadata) -> u32 {
    0
}

pub fn set_permission_bits(_: &Path, _: u32) -> io::Result<()> {
    Ok(())
}

/// Windows has no signal settings to inherit.
pub fn reset_signals() {}

/// Removes the secret environment variable `name`, and returns its value. Call this before there
/// is a second thread.
#[allow(unsafe_code)]
pub fn take_env_variable(name: &str) -> Option<OsString> {
    let value = std::env::var_os(name)?;
    // SAFETY: no other thread can be reading the environment.
    unsafe { std::env::remove_var(name) };
    Some(value)
}

/// Maps the argument `/dev/null` to this system's null device, and returns any other `arg` as is.
pub fn map_null_device(arg: &str) -> &str {
    if arg == "/dev/null" { "NUL" } else { arg }
}
