//! The supervisor: a second process of the acp-wrap binary, which spawns the tool inside a Windows
//! job object. Closing the job object kills the tool and all its descendants.
//!
//! A process can be assigned to a job object only after it has started, when it may already have
//! children. So the supervisor assigns itself first, and the tool inherits the job object.

use std::ffi::OsString;
use std::io;
use std::process::Command;

use win32job::{ExtendedLimitInfo, Job};

/// The first argument of a supervisor. The tool's command line follows.
pub(super) const SUPERVISOR_FLAG: &str = "--supervisor";

/// Creates a job object whose processes are killed when it is dropped, or when the process that
/// holds it exits.
pub(super) fn create_job_object() -> io::Result<Job> {
    let job_object =
        Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close());
    job_object.map_err(io::Error::other)
}

/// The supervisor's `main`, which exits with the tool's exit code. Returns `None` if `args` are not
/// a supervisor's arguments.
pub fn run_if_invoked(args: &[OsString]) -> Option<io::Result<()>> {
    let [_, flag, program, args @ ..] = args else { return None };
    (flag == SUPERVISOR_FLAG).then(|| supervise(Command::new(program).args(args)))
}

fn supervise(tool: &mut Command) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _entered = runtime.enter();
    // Every process on the console gets a Ctrl-C, and only one that handles it survives.
    let _interrupts = tokio::signal::windows::ctrl_c()?;
    let job_object = create_job_object()?;
    job_object.assign_current_process().map_err(io::Error::other)?;
    let status = tool.status().inspect_err(|error| eprintln!("It could not be started: {error}"));
    std::process::exit(status.ok().and_then(|status| status.code()).unwrap_or(1))
}
