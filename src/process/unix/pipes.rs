//! The pipes that replace the terminal as a tool's stdin or stdout.
//!
//! They are named pipes, because the supervisor's three standard descriptors are in use and can't
//! pass them on. Each is opened for both reading and writing, so that it never reports end of file.
//! The tool's exit is reported by the supervisor instead.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use tokio::net::unix::pipe;
use tokio::time::{Sleep, sleep};

/// Reads until the non-blocking `source` is empty or `buffer` is full, and returns the byte count.
pub fn read_available(source: impl AsFd, buffer: &mut [u8]) -> usize {
    let mut filled_byte_count = 0;
    while filled_byte_count < buffer.len() {
        match rustix::io::retry_on_intr(|| {
            rustix::io::read(&source, &mut buffer[filled_byte_count..])
        }) {
            Ok(byte_count @ 1..) => filled_byte_count += byte_count,
            _ => break,
        }
    }
    filled_byte_count
}

fn create_fifo(path: &Path) -> io::Result<File> {
    let _ = std::fs::remove_file(path);
    let c_path = std::ffi::CString::new(path.as_os_str().as_encoded_bytes())?;
    // SAFETY: `c_path` is a valid C string. rustix has no such call for macOS.
    #[allow(unsafe_code)]
    if unsafe { libc::mkfifo(c_path.as_ptr(), 0o600) } != 0 {
        return Err(io::Error::last_os_error());
    }
    File::options().read(true).write(true).open(path)
}

/// Reads that follow each other more closely than this are part of a burst.
const MAX_BURST_READ_INTERVAL: Duration = Duration::from_millis(1);
/// After this many reads in a burst, polling pauses between reads. A short reply has ended by then,
/// so it is never delayed.
const THROTTLE_READ_COUNT: u32 = 64;
const THROTTLE_DELAY: Duration = Duration::from_millis(2);
/// A tool that writes this much between two reads could fill the pipe during `THROTTLE_DELAY`.
const LARGE_READ_BYTES: usize = 32 * 1024;

/// A tool may write thousands of tokens a second, one at a time. A wakeup for each would take most
/// of acp-wrap's CPU time, so in such a burst the event loop polls the pipe only every
/// [`THROTTLE_DELAY`].
pub struct StdoutPipe {
    file: File,
    poll_state: PipePollState,
    /// When the pipe was last read, or its last pause ended.
    active_at: Instant,
    burst_read_count: u32,
}

enum PipePollState {
    Polling(pipe::Receiver),
    Paused(Pin<Box<Sleep>>),
}

impl StdoutPipe {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = create_fifo(path)?;
        let poll_state = PipePollState::Polling(pipe::Receiver::from_file(file.try_clone()?)?);
        Ok(Self { file, poll_state, active_at: Instant::now(), burst_read_count: 0 })
    }

    pub fn poll_readable(&mut self, cx: &mut Context) -> Poll<()> {
        match &mut self.poll_state {
            PipePollState::Polling(receiver) => receiver.poll_read_ready(cx).map(drop),
            PipePollState::Paused(timer) => {
                ready!(timer.as_mut().poll(cx));
                self.active_at = Instant::now();
                Poll::Ready(())
            }
        }
    }

    /// Reads until the pipe is empty or `buffer` is full, without blocking.
    pub fn read_available(&mut self, buffer: &mut [u8]) -> usize {
        let (byte_count, now) = (read_available(&self.file, buffer), Instant::now());
        let is_burst = now - self.active_at < MAX_BURST_READ_INTERVAL
            && (1..LARGE_READ_BYTES).contains(&byte_count);
        // A tool that is interrupted for a moment is still in its burst.
        self.burst_read_count = if is_burst {
            (self.burst_read_count + 1).min(4 * THROTTLE_READ_COUNT)
        } else {
            self.burst_read_count / 2
        };
        self.active_at = now;
        match &self.poll_state {
            _ if is_burst && self.burst_read_count >= THROTTLE_READ_COUNT => self.pause_polling(),
            PipePollState::Paused(_) => {
                match self.file.try_clone().and_then(pipe::Receiver::from_file) {
                    Ok(receiver) => self.poll_state = PipePollState::Polling(receiver),
                    // No descriptor is available now.
                    Err(_) => self.pause_polling(),
                }
            }
            // The pipe is empty. The read bypassed tokio, so its readiness flag has to be cleared.
            PipePollState::Polling(receiver) if byte_count < buffer.len() => {
                let _ = receiver.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
            }
            PipePollState::Polling(_) => {}
        }
        byte_count
    }

    fn pause_polling(&mut self) {
        self.poll_state = PipePollState::Paused(Box::pin(sleep(THROTTLE_DELAY)));
    }
}

pub struct StdinPipe {
    pipe: pipe::Sender,
    /// The bytes that did not fit into the pipe.
    queue: VecDeque<u8>,
}

impl StdinPipe {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { pipe: pipe::Sender::from_file(create_fifo(path)?)?, queue: VecDeque::new() })
    }

    pub fn write_or_queue(&mut self, bytes: Vec<u8>) {
        self.queue.append(&mut bytes.into());
        // Write immediately, without waiting for the event loop.
        if let Ok(byte_count) = rustix::io::write(&self.pipe, self.queue.as_slices().0) {
            self.consume_queue(byte_count);
        }
    }

    /// Writes as much as the pipe accepts, and registers the task to be woken when it accepts more.
    pub fn poll_write(&mut self, cx: &mut Context) {
        while !self.queue.is_empty() && self.pipe.poll_write_ready(cx).is_ready() {
            match self.pipe.try_write(self.queue.as_slices().0) {
                Ok(byte_count) => self.consume_queue(byte_count),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(_) => return,
            }
        }
    }

    fn consume_queue(&mut self, byte_count: usize) {
        self.queue.drain(..byte_count);
        if self.queue.is_empty() {
            self.queue = VecDeque::new();
        }
    }

    /// Returns how many bytes have been sent to the tool and not read.
    pub fn count_unread_bytes(&self) -> usize {
        self.queue.len() + rustix::io::ioctl_fionread(&self.pipe).unwrap_or(0) as usize
    }
}
