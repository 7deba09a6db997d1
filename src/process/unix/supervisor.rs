//! The supervisor: a second process of the acp-wrap binary, which is the tool's parent and kills
//! the tool when acp-wrap exits. Editors end their agents with SIGKILL, which leaves no time to
//! clean up.
//!
//! The supervisor's stdin is a socket to acp-wrap, its stdout is the terminal's master, and its
//! stderr is the slave. When the socket closes, it kills until no descendant is left, and only then
//! closes the master. The order matters: a tool that ignores SIGHUP would read a closed master as
//! an empty answer, which at `[Y/n]` means yes.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::pin::Pin;
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rustix::process::{Pid, WaitOptions};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};

use super::process_tree;
use crate::os;
use crate::process::spawn_options::SpawnOptions;
use crate::types::ProcessExit;

/// The first argument of a supervisor. The temporary directory, the data directory and the session
/// log follow, then the tool's stdin, its stdout and its command line. An absent path is an empty
/// argument.
const SUPERVISOR_FLAG: &str = "--supervisor";
/// Tells the supervisor to kill the tool and keep running.
const KILL_COMMAND: u8 = b'k';
/// Tells the supervisor to kill the tool and exit, but keep the directories for the next
/// supervisor.
const RESTART_COMMAND: u8 = b'h';
const DRAIN_INTERVAL: Duration = Duration::from_millis(5);

/// acp-wrap's handle to a supervisor process.
pub(super) struct Supervisor {
    child: Option<Child>,
    pid: Pid,
    exit_reports: Lines<BufReader<tokio::net::UnixStream>>,
}

impl Supervisor {
    pub fn spawn(options: &SpawnOptions, master: &OwnedFd, slave: &OwnedFd) -> io::Result<Self> {
        let (own_socket, child_socket) = UnixStream::pair()?;
        own_socket.set_nonblocking(true)?;
        let mut command = Command::new(os::get_own_executable()?);
        let paths = [
            options.data_directory.as_deref(),
            options.session_log.as_deref(),
            options.stdin.path(),
            options.stdout_pipe.as_deref(),
            options.program.as_deref(),
        ];
        command.arg0("acp-wrap").arg(SUPERVISOR_FLAG).arg(&options.temp_directory);
        command.args(paths.map(|path| path.unwrap_or(Path::new("")))).args(&options.args);
        command.env_remove("COLUMNS").env_remove("LINES").envs(options.env.iter().cloned());
        command
            .stdin(OwnedFd::from(child_socket))
            .stdout(master.try_clone()?)
            .stderr(slave.try_clone()?);
        let child = os::spawn_command(command.current_dir(&options.cwd))?;
        let exit_reports =
            BufReader::with_capacity(256, tokio::net::UnixStream::from_std(own_socket)?).lines();
        Ok(Self { pid: Pid::from_child(&child), child: Some(child), exit_reports })
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    pub fn poll_exit(&mut self, cx: &mut Context) -> Poll<ProcessExit> {
        let line = ready!(Pin::new(&mut self.exit_reports).poll_next_line(cx)).ok().flatten();
        let exit = line.and_then(|line| serde_json::from_str(&line).ok());
        Poll::Ready(
            exit.unwrap_or_else(|| ProcessExit::Other("lost its supervisor process".into())),
        )
    }

    pub fn kill(&mut self) {
        self.send_command(KILL_COMMAND);
    }

    pub fn kill_for_restart(&mut self) {
        self.send_command(RESTART_COMMAND);
    }

    /// Shuts down the write half of the socket, and waits until the supervisor has cleaned up and
    /// closed its end.
    pub async fn shutdown(&mut self) {
        let _ = self.exit_reports.get_mut().get_mut().shutdown().await;
        while let Ok(Some(_)) = self.exit_reports.next_line().await {}
    }

    fn send_command(&mut self, command: u8) {
        // A failure means that the supervisor has exited, so `command` is no longer needed.
        let _ = rustix::io::write(self.exit_reports.get_ref().get_ref(), &[command]);
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            std::thread::spawn(move || child.wait());
        }
    }
}

/// The supervisor's `main`. Returns `None` if `args` are not a supervisor's arguments.
pub fn run_if_invoked(args: &[OsString]) -> Option<io::Result<()>> {
    let [_, flag, temp_directory, data_directory, session_log, stdin, stdout, program, args @ ..] =
        args
    else {
        return None;
    };
    if flag != SUPERVISOR_FLAG {
        return None;
    }
    let spawn_child = || (!program.is_empty()).then(|| spawn_tool(program, args, stdin, stdout));
    Some(supervise(
        temp_directory.as_ref(),
        data_directory.as_ref(),
        session_log.as_ref(),
        spawn_child,
    ))
}

fn supervise(
    temp_directory: &Path,
    data_directory: &Path,
    session_log: &Path,
    spawn_child: impl Fn() -> Option<io::Result<Child>>,
) -> io::Result<()> {
    process_tree::survive_termination_signals();
    // A subreaper inherits the tool's orphans. Without `/proc` the supervisor could neither find
    // nor kill those, and would wait for them forever.
    #[cfg(target_os = "linux")]
    if os::has_procfs() {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    }
    let mut report_socket = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let tool = spawn_child().transpose().map(|child| child.as_ref().map(Pid::from_child));
    let pid = tool.as_ref().ok().copied().flatten();
    // Nothing is sent on this channel. It closes when the reaper has finished.
    let (reaper_sender, reaper_receiver) = mpsc::channel::<()>();
    let reaper = std::thread::spawn(move || {
        let _reaper_sender = reaper_sender;
        let exit = match tool {
            Ok(Some(pid)) => reap_descendants(pid),
            Ok(None) => return Ok(()),
            Err(error) => ProcessExit::Other(format!("could not be started: {error}")),
        };
        writeln!(report_socket, "{}", serde_json::json!(exit))
    });
    let mut commands = io::stdin().lock().bytes();
    let last_command = loop {
        let command = commands.next().and_then(Result::ok);
        if let Some(pid) = pid.filter(|_| !reaper.is_finished()) {
            let mut groups = process_tree::list_terminal_groups(io::stdout(), io::stderr());
            groups.push(pid);
            process_tree::kill_descendants(&groups);
            // On macOS, even a killed tool exits only when all its output has been read.
            while reaper_receiver.recv_timeout(DRAIN_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let _ = rustix::io::read(io::stdout(), &mut [0; 16 * 1024]);
            }
        }
        if command != Some(KILL_COMMAND) {
            break command;
        }
    };
    let _ = reaper.join();
    if last_command == Some(RESTART_COMMAND) {
        return Ok(());
    }
    if !session_log.exists() {
        let _ = std::fs::remove_dir_all(data_directory);
    }
    std::fs::remove_dir_all(temp_directory)
}

fn spawn_tool(
    program: &OsStr,
    args: &[OsString],
    stdin: &OsStr,
    stdout: &OsStr,
) -> io::Result<Child> {
    let clone_slave = || io::stderr().as_fd().try_clone_to_owned();
    let mut command = Command::new(program);
    let open_stream = |path: &OsStr, is_output: bool| {
        if path.is_empty() {
            clone_slave()
        } else {
            File::options().read(!is_output).write(is_output).open(path).map(Into::into)
        }
    };
    command
        .args(args)
        .stdin(open_stream(stdin, false)?)
        .stdout(open_stream(stdout, true)?)
        .stderr(clone_slave()?);
    let set_controlling_terminal = || {
        rustix::process::setsid()?;
        rustix::process::ioctl_tiocsctty(rustix::stdio::stderr())?;
        #[cfg(target_os = "linux")]
        rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
        Ok(())
    };
    // SAFETY: between fork and exec, the closure makes only system calls.
    #[allow(unsafe_code)]
    unsafe { command.pre_exec(set_controlling_terminal) }.spawn()
}

/// Waits for `tool`, then kills and reaps its remaining descendants. Returns how `tool` exited.
fn reap_descendants(tool: Pid) -> ProcessExit {
    let wait_for_child =
        || rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty())).ok().flatten();
    let status =
        std::iter::from_fn(wait_for_child).find(|&(pid, _)| pid == tool).map(|(_, status)| status);
    process_tree::kill_descendants(&[tool]);
    while wait_for_child().is_some() {
        process_tree::kill_descendants(&[]);
    }
    let status = status.map(|status| ExitStatus::from_raw(status.as_raw())).unwrap_or_default();
    match status.signal() {
        Some(signal) => ProcessExit::Other(format!("was killed by signal {signal}")),
        None => ProcessExit::Code(status.code().unwrap_or_default()),
    }
}
