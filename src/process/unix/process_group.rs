//! Runs a command in a new foreground process group, as an interactive shell does. On systems that
//! can't list a process's children, killing that group is the only way to kill them all.

#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::getpgrp;
use rustix::termios::{tcgetpgrp, tcsetpgrp};

/// Dropping it makes this process's group the foreground process group again.
pub struct ForegroundGroupGuard {
    /// `None` if this process is not in the foreground of a terminal.
    terminal: Option<File>,
}

impl ForegroundGroupGuard {
    pub fn new(command: &mut Command) -> Self {
        let is_in_foreground = |terminal: &File| tcgetpgrp(terminal) == Ok(getpgrp());
        let terminal = File::open("/dev/tty").ok().filter(is_in_foreground);
        command.process_group(0);
        if let Some(terminal) = terminal.as_ref().and_then(|terminal| terminal.try_clone().ok()) {
            let before_exec = move || {
                move_to_foreground(&terminal);
                Ok(())
            };
            // SAFETY: between fork and exec, the closure makes only system calls.
            unsafe { command.pre_exec(before_exec) };
        }
        Self { terminal }
    }
}

impl Drop for ForegroundGroupGuard {
    fn drop(&mut self) {
        if let Some(terminal) = &self.terminal {
            move_to_foreground(terminal);
        }
    }
}

/// Makes this process's group the foreground process group of `terminal`. A background group that
/// tries this is stopped by SIGTTOU, unless it ignores that signal.
fn move_to_foreground(terminal: impl AsFd) {
    // SAFETY: the previous handler is restored. rustix has no call that installs one.
    unsafe {
        let previous_handler = libc::signal(libc::SIGTTOU, libc::SIG_IGN);
        let _ = tcsetpgrp(terminal, getpgrp());
        libc::signal(libc::SIGTTOU, previous_handler);
    }
}
