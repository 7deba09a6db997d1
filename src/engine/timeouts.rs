//! All timeouts, delays and intervals of the engine, each with the reason for its value.

use std::time::Duration;

// Idle detection. `detect::idle_threshold` combines these.

/// A program may block in a read of the terminal briefly without requesting input from the user.
pub const BLOCKED_READ_DEBOUNCE: Duration = Duration::from_millis(50);
/// A program with an event loop also polls the terminal between units of work. So a line that only
/// resembles a question or a prompt must remain unchanged for this long.
pub const POLLING_IDLE_THRESHOLD: Duration = Duration::from_millis(80);
/// A shorter idle time is sufficient where there is other evidence: a menu is probed with an arrow
/// key, and a line editor announces its prompt by enabling bracketed paste.
pub const SHORT_IDLE_THRESHOLD: Duration = Duration::from_millis(30);
/// Without better evidence that the tool is waiting, its screen must remain unchanged for this
/// long.
pub const SCREEN_STABLE_THRESHOLD: Duration = Duration::from_millis(250);
/// A program that polls while it draws a menu or a full screen may only be showing its progress.
/// Clocks and progress bars change at least once per second.
pub const STATIC_DRAWING_THRESHOLD: Duration = Duration::from_millis(1100);
/// After this idle time, the user is shown the tool's state, even if it may still be working.
pub const LONG_IDLE_THRESHOLD: Duration = Duration::from_millis(3000);
/// A full screen that is still changing after this long is classified as an animation.
pub const ANIMATION_THRESHOLD: Duration = Duration::from_millis(5000);
/// A tool that relays a command's output polls the terminal between chunks. Once it has polled for
/// this long, no output remains.
pub const RELAY_DRAIN_THRESHOLD: Duration = Duration::from_millis(5);

// Output buffering.

/// New text may be the first frame of a spinner. Most spinners draw their second within this time.
pub const SPINNER_DETECTION_DELAY: Duration = Duration::from_millis(100);
/// Text is buffered for longer if the cursor is hidden, which suggests an animation, or if it may
/// be classified as a prompt or a menu after [`SCREEN_STABLE_THRESHOLD`].
pub const EXTENDED_COMMIT_DELAY: Duration = Duration::from_millis(500);
/// Writes within this time belong to one frame of an animation. Text that is appended to a line
/// after a longer pause is being streamed.
pub const FRAME_WRITE_WINDOW: Duration = Duration::from_millis(25);
/// A word at the start of a line is buffered, because it may be the file name that begins an edit
/// block. The model's next token decides that, and seldom takes longer than this.
pub const WORD_FLUSH_DELAY: Duration = Duration::from_millis(80);
/// A notice is buffered in case more lines or a question about it follow. Those would arrive
/// immediately, so it is flushed after this long.
pub const NOTICE_FLUSH_DELAY: Duration = Duration::from_millis(1000);

// Sampling.

/// After output that cannot be a prompt, more is likely to follow, so an earlier sample is wasted.
pub const FIRST_SAMPLE_DELAY: Duration = Duration::from_millis(10);
/// The poll interval grows while the tool is idle. It starts at the resolution of a timer.
pub const MIN_POLL_INTERVAL: Duration = Duration::from_millis(1);
/// A longer interval would noticeably delay the end of a turn.
pub const MAX_POLL_INTERVAL: Duration = Duration::from_millis(250);

// Writing keys.

/// A waiting program wakes immediately, even on a loaded machine. An answer that is still unread
/// after this long is retracted, before another question can receive it.
pub const UNREAD_ANSWER_TIMEOUT: Duration = Duration::from_millis(20);
/// A prompt seldom expires, and a tool may be slow to wake after a long idle time.
pub const UNREAD_MESSAGE_TIMEOUT: Duration = Duration::from_millis(250);
/// The poll interval while an answer may be unread.
pub const UNREAD_INPUT_POLL_INTERVAL: Duration = Duration::from_millis(2);
/// A program that acts on a single key may echo it shortly before it continues, and would buffer
/// the Enter for its next question. So Enter is delayed by this long, unless a blocked read or a
/// line editor shows that the program expects it.
pub const ECHO_SETTLE_DELAY: Duration = Duration::from_millis(50);
/// A program that sends a terminal query, such as for the cursor position, leaves canonical mode to
/// read the response. If none has done so after this long, the query was part of printed text.
pub const QUERY_RESPONSE_DISCARD_TIMEOUT: Duration = Duration::from_millis(50);
/// Keys that have not changed the screen after this long had no effect.
pub const KEY_RESPONSE_TIMEOUT: Duration = Duration::from_millis(1500);

// Menus.

/// If the read state does not show that a program has finished drawing, this idle time does.
pub const FRAME_COMPLETE_THRESHOLD: Duration = Duration::from_millis(4);
/// The pointer is at the end of a menu if an arrow key has had no effect for this long, and also
/// for three times the latency of the slowest move.
pub const MENU_END_TIMEOUT: Duration = Duration::from_millis(25);

// TUIs.

/// A TUI treats keys that follow text within this time as part of a paste. It is also long enough
/// for a dialog to be drawn completely.
pub const TUI_SETTLE_DELAY: Duration = Duration::from_millis(60);
/// A short turn may end before the TUI has shown that it is busy. Its text counts as the reply once
/// the screen has been unchanged for this long.
pub const SHORT_TURN_STABLE_THRESHOLD: Duration = Duration::from_millis(500);
/// A running thread normally means that a TUI is still working. If the TUI has drawn nothing for
/// this long, the thread is assumed to run permanently, and is ignored.
pub const BUSY_THREAD_TIMEOUT: Duration = Duration::from_millis(10_000);
/// Replaces [`BUSY_THREAD_TIMEOUT`] after the terminal has been made much taller, which is slow to
/// lay out.
pub const BUSY_THREAD_TIMEOUT_AFTER_RESIZE: Duration = Duration::from_millis(60_000);

// Cancellation.

/// The poll interval during a cancel. It needs no back-off, since a cancel is brief.
pub const CANCEL_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A line editor needs this long to submit a message to its program. An earlier interrupt is
/// deferred to the next prompt, or removes the first character of the message.
pub const INPUT_SUBMIT_DELAY: Duration = Duration::from_millis(100);
/// How long an interrupt is postponed while the tool echoes a line, or appears to be at its prompt.
pub const INTERRUPT_DELAY: Duration = Duration::from_millis(300);
/// After a rejection, the tool has this long to return to its prompt by itself. An interrupt that
/// arrives at the prompt makes many programs exit.
pub const CANCEL_GRACE_PERIOD: Duration = Duration::from_millis(500);
/// A command or a full-screen program that is still running this long after an interrupt ignores
/// it, and is terminated.
pub const COMMAND_TERMINATE_TIMEOUT: Duration = Duration::from_millis(1500);
/// A one-shot tool has no prompt to return to, and may not handle interrupts yet just after its
/// start.
pub const ONE_SHOT_KILL_TIMEOUT: Duration = Duration::from_millis(2000);
/// Editors abandon a cancel after three seconds, so it is answered even if the tool has not
/// stopped.
pub const CANCEL_RESPONSE_TIMEOUT: Duration = Duration::from_millis(2600);
/// Many tools exit if a second interrupt arrives sooner.
pub const INTERRUPT_RETRY_INTERVAL: Duration = Duration::from_millis(3000);
/// The tool is killed after this long, when two interrupts have had no effect.
pub const KILL_TIMEOUT: Duration = Duration::from_millis(5000);

// JSON tools.

/// A tool that has printed nothing for this long, and has left a message unread, no longer reads
/// its stdin.
pub const UNREAD_STDIN_TIMEOUT: Duration = Duration::from_millis(10_000);
/// A cancel is lost if it arrives before the tool has begun the turn, so it is sent again.
pub const CANCEL_RETRY_INTERVAL: Duration = Duration::from_millis(250);
/// Lines on stderr that follow each other within this time form one notice.
pub const STDERR_FLUSH_DELAY: Duration = Duration::from_millis(100);
