//! Estimates from its CPU time whether a TUI is busy, on systems that don't report what its threads
//! are blocked on.

use std::time::{Duration, Instant};

use rustix::process::Pid;

/// The system counts CPU time in ticks, so a shorter interval gives no information.
const MIN_SAMPLE_INTERVAL: Duration = Duration::from_millis(40);
/// A program that uses more than this fraction of a core is busy. An idle TUI still checks its
/// screen many times a second, but uses less. On a very tall screen it may use more, which only
/// delays the end of its turn.
const BUSY_CPU_FRACTION: f32 = 0.3;

#[derive(Default)]
pub struct CpuUsageMonitor {
    /// When the CPU time was last read, and its value.
    last_sample: Option<(Instant, Duration)>,
    is_busy: bool,
}

impl CpuUsageMonitor {
    pub fn is_busy(&mut self, pid: Pid) -> bool {
        if self
            .last_sample
            .is_none_or(|(sampled_at, _)| sampled_at.elapsed() >= MIN_SAMPLE_INTERVAL)
        {
            let sample = get_cpu_time(pid).map(|cpu_time| (Instant::now(), cpu_time));
            self.is_busy = self.last_sample.zip(sample).is_some_and(
                |((sampled_at, previous_cpu_time), (now, cpu_time))| {
                    cpu_time.saturating_sub(previous_cpu_time).div_duration_f32(now - sampled_at)
                        > BUSY_CPU_FRACTION
                },
            );
            self.last_sample = sample;
        }
        self.is_busy
    }
}

#[allow(unsafe_code)]
fn get_cpu_time(pid: Pid) -> Option<Duration> {
    let (mut clock, mut time) = (0, libc::timespec::default());
    // SAFETY: both calls write only to their output parameters. rustix can't read the clock of
    // another process.
    let is_known = unsafe {
        libc::clock_getcpuclockid(pid.as_raw_pid(), &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    is_known.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}
