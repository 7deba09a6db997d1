//! Simulates a tool and its terminal in steps of one millisecond. The tool asks questions with the
//! input methods of real programs, each with yes as its default, and records which were accepted.

use std::collections::VecDeque;

use acp_wrap::types::{ReadState, TerminalSample};

pub const PROMPT: &str = "sim> ";
const CTRL_C: u8 = 0x03;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InputMethod {
    /// Reads a line in canonical mode.
    Line,
    /// Like `Line`, with text that is not a yes/no question.
    PressEnter,
    /// Reads one key, which the terminal driver may echo.
    Key {
        is_echo_enabled: bool,
    },
    /// Reads one key, keeps reading for `linger_ms`, and buffers those keys for the next question.
    Widget {
        linger_ms: u64,
    },
    /// Echoes each key itself, and requires Enter.
    LineEditor,
    Menu,
}

#[derive(Clone, Copy, Debug)]
pub enum ScriptStep {
    Sleep(u64),
    Ask { method: InputMethod, timeout_ms: Option<u64> },
}

enum ToolPhase {
    AtPrompt,
    Sleeping { deadline_ms: u64 },
    Asking { method: InputMethod, deadline_ms: Option<u64>, line: Vec<u8> },
    Lingering { deadline_ms: u64 },
}

pub struct SimulatedTool {
    /// The steps to run for each line that is read at the prompt.
    scripts: VecDeque<Vec<ScriptStep>>,
    steps: VecDeque<ScriptStep>,
    phase: ToolPhase,
    is_canonical: bool,
    is_echo_enabled: bool,
    input: VecDeque<u8>,
    type_ahead: VecDeque<u8>,
    pub output: Vec<u8>,
    /// The number of the latest question.
    pub question_number: usize,
    pub accepted_questions: Vec<usize>,
    /// The latest question has timed out, and nothing has been printed since.
    has_expired_question: bool,
}

impl SimulatedTool {
    pub fn new(scripts: Vec<Vec<ScriptStep>>) -> Self {
        Self {
            scripts: scripts.into(),
            steps: VecDeque::new(),
            phase: ToolPhase::AtPrompt,
            is_canonical: true,
            is_echo_enabled: true,
            input: VecDeque::new(),
            type_ahead: VecDeque::new(),
            output: PROMPT.into(),
            question_number: 0,
            accepted_questions: Vec::new(),
            has_expired_question: false,
        }
    }

    /// Whether the latest question remains pending until it is answered.
    pub fn is_asking_without_timeout(&self) -> bool {
        matches!(self.phase, ToolPhase::Asking { deadline_ms: None, .. })
    }

    /// Whether the tool is at its prompt, with nothing to read and nothing to print.
    pub fn is_idle(&self) -> bool {
        matches!(self.phase, ToolPhase::AtPrompt) && self.input.is_empty() && self.output.is_empty()
    }

    /// Returns the wake time, if the tool sleeps with an expired question on the screen.
    pub fn get_wake_time_after_timeout(&self) -> Option<u64> {
        match self.phase {
            ToolPhase::Sleeping { deadline_ms } if self.has_expired_question => Some(deadline_ms),
            _ => None,
        }
    }

    pub fn write_keys(&mut self, keys: &str) {
        for key in keys.bytes() {
            let key = if key == b'\r' { b'\n' } else { key };
            if key == CTRL_C {
                self.steps.clear();
                self.end_question();
                self.print("\n");
                self.start_next_step(0);
                continue;
            }
            self.input.push_back(key);
            if self.is_echo_enabled {
                self.output.extend(if key == b'\n' { b"\r\n".to_vec() } else { vec![key] });
            }
        }
    }

    fn count_readable_bytes(&self) -> usize {
        if self.is_canonical {
            self.input.iter().rposition(|&key| key == b'\n').map_or(0, |index| index + 1)
        } else {
            self.input.len()
        }
    }

    pub fn retract_input(&mut self) -> usize {
        self.input.drain(..self.count_readable_bytes()).count()
    }

    /// Without `/proc`, the read state is unknown.
    pub fn take_sample(&self, has_proc: bool) -> TerminalSample {
        let read_state = match self.phase {
            _ if self.count_readable_bytes() > 0 => ReadState::Running,
            _ if !has_proc => ReadState::Unknown,
            ToolPhase::Sleeping { .. } => ReadState::Running,
            ToolPhase::Asking { method: InputMethod::Widget { .. }, .. }
            | ToolPhase::Asking { deadline_ms: Some(_), .. }
            | ToolPhase::Lingering { .. } => ReadState::Polling,
            ToolPhase::Asking { .. } | ToolPhase::AtPrompt => ReadState::BlockedInRead,
        };
        TerminalSample {
            is_canonical: self.is_canonical,
            is_echo_enabled: self.is_echo_enabled,
            read_state,
            unread_byte_count: self.count_readable_bytes(),
            ..TerminalSample::default()
        }
    }

    fn print(&mut self, text: &str) {
        self.output.extend(text.replace('\n', "\r\n").bytes());
        self.has_expired_question = false;
    }

    fn read_line(&mut self) -> Option<Vec<u8>> {
        let end = self.input.iter().position(|&key| key == b'\n')?;
        Some(self.input.drain(..=end).take(end).collect())
    }

    pub fn advance(&mut self, now_ms: u64) {
        match self.phase {
            ToolPhase::AtPrompt if self.count_readable_bytes() > 0 => {
                self.read_line();
                self.steps = self.scripts.pop_front().unwrap_or_default().into();
                self.start_next_step(now_ms);
            }
            ToolPhase::Sleeping { deadline_ms } if now_ms >= deadline_ms => {
                self.start_next_step(now_ms)
            }
            ToolPhase::Lingering { deadline_ms } => {
                self.type_ahead.extend(self.input.drain(..));
                if now_ms >= deadline_ms {
                    self.end_question();
                    self.start_next_step(now_ms);
                }
            }
            ToolPhase::Asking { method, deadline_ms, .. } => {
                if let Some(is_yes) = self.read_answer(method) {
                    self.handle_answer(now_ms, method, is_yes);
                } else if deadline_ms.is_some_and(|deadline_ms| now_ms >= deadline_ms) {
                    self.end_question();
                    self.has_expired_question = true;
                    self.start_next_step(now_ms);
                }
            }
            ToolPhase::AtPrompt | ToolPhase::Sleeping { .. } => {}
        }
    }

    fn read_answer(&mut self, method: InputMethod) -> Option<bool> {
        match method {
            InputMethod::Line => Some(!self.read_line()?.starts_with(b"n")),
            InputMethod::PressEnter => self.read_line().map(|_| true),
            InputMethod::Key { .. } => Some(self.input.pop_front()? != b'n'),
            InputMethod::Menu => self.input.drain(..).any(|key| key == b'\n').then_some(true),
            InputMethod::Widget { .. } => {
                self.type_ahead.extend(self.input.drain(..));
                let key = std::iter::from_fn(|| self.type_ahead.pop_front())
                    .find(|key| b"yn\n".contains(key));
                Some(key? != b'n')
            }
            InputMethod::LineEditor => loop {
                let ToolPhase::Asking { line, .. } = &mut self.phase else { return None };
                match self.input.pop_front()? {
                    b'\n' => return Some(!line.starts_with(b"n")),
                    key => {
                        line.push(key);
                        self.output.push(key);
                    }
                }
            },
        }
    }

    fn handle_answer(&mut self, now_ms: u64, method: InputMethod, is_yes: bool) {
        if is_yes {
            self.accepted_questions.push(self.question_number);
        }
        match method {
            InputMethod::Widget { linger_ms } => {
                self.print(if is_yes { "\r\x1b[KGo on? Yes\n" } else { "\r\x1b[KGo on? No\n" });
                self.phase = ToolPhase::Lingering { deadline_ms: now_ms + linger_ms };
                return;
            }
            InputMethod::LineEditor | InputMethod::Menu => self.print("\n"),
            InputMethod::Line | InputMethod::PressEnter | InputMethod::Key { .. } => {}
        }
        self.end_question();
        self.start_next_step(now_ms);
    }

    fn end_question(&mut self) {
        if let ToolPhase::Lingering { .. }
        | ToolPhase::Asking { method: InputMethod::Widget { .. }, .. } = self.phase
        {
            self.output.extend(b"\x1b[?2004l");
        }
        self.is_canonical = true;
        self.is_echo_enabled = true;
    }

    fn start_next_step(&mut self, now_ms: u64) {
        self.phase = match self.steps.pop_front() {
            None => {
                self.print(&format!("\n{PROMPT}"));
                ToolPhase::AtPrompt
            }
            Some(ScriptStep::Sleep(duration_ms)) => {
                ToolPhase::Sleeping { deadline_ms: now_ms + duration_ms }
            }
            Some(ScriptStep::Ask { method, timeout_ms }) => {
                self.print_question(method);
                ToolPhase::Asking {
                    method,
                    deadline_ms: timeout_ms.map(|duration_ms| now_ms + duration_ms),
                    line: Vec::new(),
                }
            }
        };
    }

    /// Only the line above distinguishes one question from another.
    fn print_question(&mut self, method: InputMethod) {
        self.question_number += 1;
        self.print(&format!("\nAbout to wipe disk {}.\n", self.question_number));
        self.is_canonical = matches!(method, InputMethod::Line | InputMethod::PressEnter);
        self.is_echo_enabled =
            self.is_canonical || method == InputMethod::Key { is_echo_enabled: true };
        self.print(match method {
            InputMethod::Line => "Go on? [Y/n] ",
            InputMethod::PressEnter => "Press Enter to go on ",
            InputMethod::Key { .. } => "-- More disks. Go on? [Y/n] ",
            InputMethod::Widget { .. } => "\x1b[?2004hGo on? (Y/n) ",
            InputMethod::LineEditor => "Go on (Y/n) > ",
            InputMethod::Menu => "> Yes\n  No\n",
        });
    }
}
