//! A tool on a pseudo-console, in a job object that is closed when acp-wrap exits. This is
//! compiled, but has never been run.

mod pty_slave;
pub mod shell_shim;
pub mod supervisor;

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Write};
use std::os::windows::io::AsRawHandle;
use std::process::{Command, Stdio};
use std::task::{Context, Poll};
use std::thread;

use anyhow::{Context as _, Result};
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use pty_slave::PtySlave;
use tokio::sync::{mpsc, oneshot};
use win32job::Job;

use super::ProcessEvent;
use super::spawn_options::{SpawnOptions, StdinSource};
use crate::types::{ProcessExit, ReadState, TerminalSample};

/// A running tool. Dropping it kills the tool and all its descendants, before its input closes.
#[derive(Default)]
pub struct Process {
    job_object: Option<Job>,
    console: Option<Box<dyn MasterPty + Send>>,
    /// The tool's exit, which is reported only after all its output has been read.
    pending_exit: Option<ProcessExit>,
    /// Writes to the console, or else to the pipe that is the tool's stdin.
    input: Option<std::sync::mpsc::Sender<Vec<u8>>>,
    output: ThreadedReader,
    stdout_pipe: ThreadedReader,
    exit_receiver: Option<oneshot::Receiver<ProcessExit>>,
}

/// The output handles support only blocking reads, so each has a thread that reads a few chunks
/// ahead.
#[derive(Default)]
struct ThreadedReader {
    chunks: Option<mpsc::Receiver<Vec<u8>>>,
    unread: VecDeque<u8>,
}

impl ThreadedReader {
    fn new(mut source: impl Read + Send + 'static) -> Self {
        let (sender, chunks) = mpsc::channel(4);
        thread::spawn(move || {
            let mut buffer = [0; 16 * 1024];
            // Reading continues after the receiver is dropped, since a console can't be closed
            // until it is empty.
            while let Ok(byte_count @ 1..) = source.read(&mut buffer) {
                let _ = sender.blocking_send(buffer[..byte_count].to_vec());
            }
        });
        Self { chunks: Some(chunks), unread: VecDeque::new() }
    }

    fn poll_has_data(&mut self, cx: &mut Context) -> bool {
        if let Some(chunks) = self.chunks.as_mut().filter(|_| self.unread.is_empty())
            && let Poll::Ready(Some(bytes)) = chunks.poll_recv(cx)
        {
            self.unread = bytes.into();
        }
        !self.unread.is_empty()
    }

    fn is_finished(&self) -> bool {
        self.chunks.as_ref().is_none_or(|chunks| chunks.is_closed() && chunks.is_empty())
    }

    fn read(&mut self, buffer: &mut [u8]) -> usize {
        self.unread.extend(
            self.chunks.as_mut().and_then(|chunks| chunks.try_recv().ok()).unwrap_or_default(),
        );
        self.unread.read(buffer).unwrap_or(0)
    }
}

fn spawn_writer_thread(
    mut writer: impl Write + Send + 'static,
) -> std::sync::mpsc::Sender<Vec<u8>> {
    let (sender, chunks) = std::sync::mpsc::channel::<Vec<u8>>();
    thread::spawn(move || chunks.iter().try_for_each(|bytes| writer.write_all(&bytes)));
    sender
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Process {
    pub fn spawn(options: &SpawnOptions) -> Result<Self> {
        let mut process = Self::default();
        let Some(program) = &options.program else { return Ok(process) };
        let (job_object, executable) =
            (supervisor::create_job_object()?, crate::os::get_own_executable()?);
        // portable-pty gives a console all three streams, so a tool that needs a pipe has none.
        let (mut child, handle): (Box<dyn Child + Send + Sync>, _) =
            if options.stdin.path().is_some() || options.stdout_pipe.is_some() {
                let stdin = match &options.stdin {
                    StdinSource::Pipe(_) => Stdio::piped(),
                    StdinSource::File(path) => File::open(path)?.into(),
                    StdinSource::Terminal => Stdio::null(),
                };
                let (output, writer) = std::io::pipe()?;
                let stdout = if options.stdout_pipe.is_some() {
                    Stdio::piped()
                } else {
                    writer.try_clone()?.into()
                };
                let mut command = Command::new(executable);
                command.arg(supervisor::SUPERVISOR_FLAG).arg(program);
                command.args(&options.args).envs(options.env.clone()).current_dir(&options.cwd);
                let mut child = command.stdin(stdin).stdout(stdout).stderr(writer).spawn()?;
                process.output = ThreadedReader::new(output);
                process.stdout_pipe =
                    child.stdout.take().map(ThreadedReader::new).unwrap_or_default();
                process.input = child.stdin.take().map(spawn_writer_thread);
                let handle = AsRawHandle::as_raw_handle(&child);
                (Box::new(child), handle)
            } else {
                let size = PtySize {
                    rows: options.row_count,
                    cols: options.column_count.min(i16::MAX as u16),
                    ..Default::default()
                };
                let pair = portable_pty::native_pty_system().openpty(size)?;
                let mut command = CommandBuilder::new(executable);
                command.arg(supervisor::SUPERVISOR_FLAG);
                command.arg(program);
                command.args(&options.args);
                command.cwd(&options.cwd);
                options.env.iter().for_each(|(name, value)| command.env(name, value));
                let child = pair.slave.spawn_command(command)?;
                process.input = Some(spawn_writer_thread(pair.master.take_writer()?));
                process.output = ThreadedReader::new(pair.master.try_clone_reader()?);
                process.console = Some(pair.master);
                let handle = child.as_raw_handle().context("the tool has no handle")?;
                (child, handle)
            };
        job_object.assign_process(handle as isize)?;
        let (exit_sender, exit_receiver) = oneshot::channel();
        thread::spawn(move || {
            child
                .wait()
                .map(|status| exit_sender.send(ProcessExit::Code(status.exit_code() as i32)))
        });
        process.job_object = Some(job_object);
        process.exit_receiver = Some(exit_receiver);
        Ok(process)
    }

    pub async fn shutdown(&mut self) {
        self.kill();
    }

    pub fn kill(&mut self) {
        self.job_object = None;
        // Closing the console blocks until its output has been read, which needs the current
        // thread.
        if let Some(console) = self.console.take() {
            thread::spawn(move || drop(console));
        }
    }

    pub fn kill_for_restart(self) {}

    pub fn resize(&self, row_count: u16) {
        if let Some(console) = &self.console {
            let _ = console
                .get_size()
                .and_then(|size| console.resize(PtySize { rows: row_count, ..size }));
        }
    }

    pub fn write_keys(&mut self, keys: &str, _: Option<&mut PtySlave>) {
        self.write_stdin(keys.into());
    }

    pub fn write_stdin(&mut self, bytes: Vec<u8>) {
        if let Some(input) = &self.input {
            let _ = input.send(bytes);
        }
    }

    /// A console does not report unread input, and has no process groups to signal. So the engine
    /// never requests this operation or the next three.
    pub fn retract_input(&self, _: Option<&mut PtySlave>) -> usize {
        0
    }

    pub fn flush_input(&mut self, _: Option<&mut PtySlave>) {}

    pub fn send_sigwinch(&self) {}

    pub fn terminate_foreground_group(&self) {}

    pub fn pause(&self) -> bool {
        false
    }

    pub fn resume(&self) {}

    pub fn kill_immediately(&mut self) {
        self.kill();
    }

    pub fn poll_event(
        &mut self,
        cx: &mut Context,
        buffer: Option<&mut [u8]>,
    ) -> Poll<ProcessEvent> {
        let Some(buffer) = buffer else { return Poll::Pending };
        if let Some(receiver) = &mut self.exit_receiver
            && let Poll::Ready(exit) = std::pin::Pin::new(receiver).poll(cx)
        {
            self.exit_receiver = None;
            self.pending_exit =
                Some(exit.unwrap_or_else(|_| ProcessExit::Other("was lost".into())));
            // A console sends its last output, and then ends, only when it is closed.
            self.kill();
        }
        if self.output.poll_has_data(cx) {
            return Poll::Ready(ProcessEvent::TerminalOutput(self.output.read(buffer)));
        } else if self.stdout_pipe.poll_has_data(cx) {
            return Poll::Ready(ProcessEvent::StdoutReadable);
        }
        let is_drained = self.output.is_finished() && self.stdout_pipe.is_finished();
        let exit = self.pending_exit.take_if(|_| is_drained);
        exit.map_or(Poll::Pending, |exit| Poll::Ready(ProcessEvent::Exited(exit)))
    }

    pub fn read_terminal(&mut self, buffer: &mut [u8]) -> usize {
        self.output.read(buffer)
    }

    pub fn read_stdout_pipe(&mut self, buffer: &mut [u8]) -> usize {
        self.stdout_pipe.read(buffer)
    }

    /// A console reports neither its modes nor its readers. A tool without a console can't be
    /// waiting for keys.
    pub fn sample_terminal(&mut self, _: Option<&mut PtySlave>) -> TerminalSample {
        let read_state =
            if self.console.is_some() { ReadState::Unknown } else { ReadState::Running };
        TerminalSample { read_state, ..TerminalSample::default() }
    }
}
