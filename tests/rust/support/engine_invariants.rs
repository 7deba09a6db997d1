//! Decodes arbitrary bytes into engine inputs, and checks the engine's invariants. The property
//! tests and the fuzzer share it.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use acp_wrap::engine::{Effect, Engine, EngineEvent, Input};
use acp_wrap::profile::Profile;
use acp_wrap::types::{
    ConfigOption, ConfigSelection, ProcessExit, Prompt, ReadState, TerminalSample, TurnOutcome,
    UserAnswer, UserResponse,
};

static PTY_PROFILES: LazyLock<Vec<Arc<Profile>>> = LazyLock::new(|| {
    let shipped = ["aider", "bash", "python", "ollama", "mini", "llm", "codex-exec", "cn", "crush"];
    let shipped = shipped.into_iter().map(|name| Profile::load(name, None));
    shipped
        .chain([Profile::from_program("tool", None)])
        .map(|profile| profile.unwrap().into())
        .collect()
});

/// Typical output of the tools, so that random inputs match the profiles' patterns.
const OUTPUT_CHUNKS: &[&str] = &[
    "\r\n",
    "\r",
    "text ",
    "é日",
    "\x08",
    "\x1b[A",
    "\x1b[2K",
    "\x1b[H\x1b[2J",
    "\x1b[6n",
    "\x1b[1m",
    "\x1b[m",
    "\x1b[?2004h",
    "\x1b[?2004l",
    "\x1b[?1049h",
    "\x1b[?1049l",
    "\r\n> Yes\r\n  No",
    "\x1b[?25l",
    "\x1b[?25h",
    "> ",
    "\r\n\x1b[?2004h> ",
    "\r\nbash$ ",
    "\r\n>>> ",
    "\r\n... ",
    "\r\n>>> Send a message (/? for help)",
    "\r\nGo? [Y/n] ",
    "\r\nName: ",
    "\r\nPassword: ",
    "\r\n--More--",
    "\r\n\x1b[?2004hRun shell command? (Y)es/(N)o [Yes]: ",
    "Running ls\r\n",
    "> Running ls  \n",
    "Error: no\r\n",
    "a.py\r\n```\r\n<<<<<<< SEARCH\r\n",
    ">>>>>>> REPLACE\r\n```\r\n",
    "\x1b[1mTool:\x1b[m\r\n",
    "\x1b[1mExecute 1 action\x1b[m\r\n> ",
    "Approve tool call? [y/N]: ",
    "{\"item\":{\"id\":1,\"type\":\"command_execution\",\"status\":\"in_progress\"}}\n",
    "{\"toolCallId\":\"a\",\"toolCall\":{\"function\":{\"name\":\"Bash\"}},\"status\":\"generated\"}\n",
    "\r\n╭─╮\r\n│ ● ▋Ask anything │\r\n╰─╯\r\nfolder",
    "\r\n╭─────────────────────────────╮\r\n│Bash(ls)                     │\r\n│Would you like to continue?  │\r\n╰─────────────────────────────╯",
    "\r\n │ me\r\n\r\n     ✓ Bash ls\r\n",
    "\r\n   > \x1b7Ready\r\n :::\r\n :::\r\n\r\n help\x1b8",
];

static JSON_PROFILE: LazyLock<Arc<Profile>> =
    LazyLock::new(|| Profile::load("codex", None).unwrap().into());

/// Messages of the tool of `JSON_PROFILE`. `ID` is replaced by a call id.
const JSON_MESSAGES: &[&str] = &[
    r#"{"id":"start","result":{"thread":{"id":"t"},"model":"m"}}"#,
    r#"{"id":"resume","result":{"thread":{"id":"t"},"model":"m"}}"#,
    r#"{"id":"resume","error":{"message":"no rollout found"}}"#,
    r#"{"id":"prompt","error":{"message":"No"}}"#,
    r#"{"method":"turn/started","params":{"threadId":"t","turn":{"id":"u"}}}"#,
    r#"{"method":"turn/completed","params":{"threadId":"t"}}"#,
    r#"{"method":"turn/completed","params":{"threadId":"t","turn":{"error":{"message":"401 Unauthorized"}}}}"#,
    r#"{"method":"item/agentMessage/delta","params":{"threadId":"t","itemId":"m","delta":"a"}}"#,
    r#"{"method":"item/started","params":{"item":{"type":"commandExecution","id":"ID","command":"ls","processId":null}}}"#,
    r#"{"method":"item/commandExecution/outputDelta","params":{"itemId":"ID","delta":"a"}}"#,
    r#"{"method":"item/completed","params":{"item":{"type":"commandExecution","id":"ID","status":"failed"}}}"#,
    r#"{"method":"item/commandExecution/requestApproval","id":1,"params":{"itemId":"ID","command":"ls"}}"#,
    r#"{"method":"item/started","params":{"item":{"id":"ID","changes":[{"path":"a","kind":{"type":"add"}},{"path":"b","kind":{"type":"add"}}]}}}"#,
    r#"{"method":"item/completed","params":{"item":{"type":"fileChange","id":"ID","changes":[{"path":"a"}],"status":"completed"}}}"#,
    r#"{"method":"item/fileChange/requestApproval","id":2,"params":{"itemId":"ID"}}"#,
    r#"{"method":"unknown","id":3}"#,
    r#"{"type":"odd_request","id":4}"#,
    "not JSON",
];

#[derive(Default)]
struct InvariantChecker {
    /// A prompt has no outcome yet.
    is_in_turn: bool,
    /// The tool works without a prompt.
    is_background: bool,
    open_calls: HashSet<u64>,
    /// The call of the last permission request or elicitation.
    request_call: u64,
}

impl InvariantChecker {
    fn check_effects(&mut self, effects: Vec<Effect>, is_sample: bool) {
        for effect in effects {
            match effect {
                Effect::WriteKeys(keys) => {
                    assert!(
                        is_sample,
                        "{keys:?} was written in response to an input that is not a sample"
                    )
                }
                Effect::Event(EngineEvent::StateChanged(_)) => {}
                Effect::Event(EngineEvent::BackgroundWorkStarted) => self.is_background = true,
                Effect::Event(event) => {
                    assert!(
                        self.is_in_turn || self.is_background,
                        "{event:?} was emitted outside a turn"
                    );
                    self.check_event(event);
                }
                _ => {}
            }
        }
    }

    fn check_event(&mut self, event: EngineEvent) {
        match event {
            EngineEvent::ToolCall { call, .. } => assert!(self.open_calls.insert(call)),
            EngineEvent::ToolCallFinished { call, .. }
            | EngineEvent::UnverifiedEdit { call, .. } => {
                assert!(self.open_calls.remove(&call), "call {call} was not open")
            }
            EngineEvent::ToolCallStarted { call, .. }
            | EngineEvent::ToolCallOutput { call, .. }
            | EngineEvent::FileEdited { call, .. } => {
                assert!(self.open_calls.contains(&call), "call {call} is not open");
            }
            EngineEvent::PermissionRequest { call, .. }
            | EngineEvent::ElicitationRequest { call, .. } => self.request_call = call,
            EngineEvent::TurnEnded { outcome: TurnOutcome::InvalidPrompt(_) } => {
                self.is_in_turn = false
            }
            EngineEvent::TurnEnded { .. } | EngineEvent::BackgroundWorkFinished => {
                self.is_background = false;
                assert!(
                    self.open_calls.is_empty(),
                    "calls {:?} outlive their turn",
                    self.open_calls
                );
                self.is_in_turn = false;
            }
            _ => {}
        }
    }
}

fn select_item<T: Clone>(items: &[T], byte: u8) -> T {
    items[usize::from(byte) % items.len()].clone()
}

/// Checks that each turn ends once, that each call is closed in its turn, and that keys are written
/// only in response to a sample.
pub fn check_pty_invariants(bytes: &[u8]) {
    let Some((&profile_byte, steps)) = bytes.split_first() else { return };
    let profile = select_item(&PTY_PROFILES, profile_byte);
    let mut engine = Engine::new(profile.clone());
    let mut checker = InvariantChecker::default();
    let mut now = Duration::ZERO;
    let mut steps = steps.iter().copied();
    while let (Some(kind), Some(value)) = (steps.next(), steps.next()) {
        let chunk = select_item(OUTPUT_CHUNKS, value);
        let raw_bytes: Vec<u8>;
        // `kind` selects the input, with a probability proportional to the width of its range.
        // `value` supplies its data.
        let input = match kind % 32 {
            0..=10 => Input::Output(chunk.as_bytes()),
            11 => {
                raw_bytes = steps.by_ref().take(usize::from(value % 16)).collect();
                Input::Output(&raw_bytes)
            }
            12 => Input::Log(chunk.as_bytes()),
            13 if profile.driver.ready().is_never() && !profile.infers_prompt => {
                Input::Stdout(chunk.as_bytes())
            }
            13 | 14 if profile.journal.is_some() => Input::Journal(chunk),
            15..=18 if !checker.is_in_turn => {
                checker.is_in_turn = true;
                let text = select_item(&["hello", "a\n\nb", "", "^C", "/clear"], value).into();
                Input::Prompt(Prompt {
                    text,
                    supports_elicitation: value > 127,
                    ..Prompt::default()
                })
            }
            19 | 20 => {
                let choices = [
                    UserResponse::Reject,
                    UserResponse::RejectAlways,
                    UserResponse::Cancel,
                    UserResponse::Text("Ada".into()),
                    UserResponse::Allow,
                ];
                let choice = select_item(&choices, value);
                Input::Answer(UserAnswer { call: checker.request_call, choice })
            }
            21 if value < 128 => Input::Cancel,
            21 => Input::InputRetracted(usize::from(value % 3)),
            22 if value < 32 => Input::Exited(ProcessExit::Code((value % 2).into())),
            22 if value < 96 && profile.uses_shell_shim => Input::ShellStarted("ls".into()),
            22 if profile.uses_shell_shim => Input::ShellExited(0),
            _ => {
                now += Duration::from_millis([1, 60, 300, 3100][usize::from(value >> 6)]);
                let read_state = select_item(
                    &[
                        ReadState::Running,
                        ReadState::Unknown,
                        ReadState::Polling,
                        ReadState::BlockedInRead,
                    ],
                    value,
                );
                Input::Sample(TerminalSample {
                    is_canonical: value & 4 != 0,
                    is_echo_enabled: value & 24 != 0,
                    are_signals_enabled: value & 32 != 0,
                    read_state,
                    foreground_group: (kind / 128).into(),
                    unread_byte_count: if kind % 32 == 31 { usize::from(value % 3) } else { 0 },
                    is_stale: kind % 32 == 30,
                })
            }
        };
        let is_sample = matches!(input, Input::Sample(_));
        checker.check_effects(engine.handle_input(now, input), is_sample);
    }
    check_cancel_ends_turn(engine, checker, now);
}

/// Checks the same invariants for a JSON tool, and that a request is allowed only if the user has
/// allowed it.
pub fn check_json_invariants(bytes: &[u8]) {
    let mut engine = Engine::new(JSON_PROFILE.clone());
    let mut checker = InvariantChecker::default();
    let mut now = Duration::ZERO;
    let mut is_started = false;
    for &[kind, value] in bytes.as_chunks().0 {
        let message = select_item(JSON_MESSAGES, value);
        let line = message.replace("ID", &(kind / 64).to_string()) + "\n";
        let input = match kind % 16 {
            _ if !is_started => {
                is_started = true;
                Input::Started(Default::default())
            }
            0..=8 => Input::Stdout(line.as_bytes()),
            9 | 10 if !checker.is_in_turn => {
                checker.is_in_turn = true;
                Input::Prompt(Prompt { text: "hello".into(), ..Prompt::default() })
            }
            11 | 12 => {
                let choices = [
                    UserResponse::Allow,
                    UserResponse::Reject,
                    UserResponse::Cancel,
                    UserResponse::Text("y".into()),
                ];
                let choice = select_item(&choices, value);
                let is_late = value > 200;
                let call = if is_late {
                    checker.request_call.saturating_sub(1)
                } else {
                    checker.request_call
                };
                Input::Answer(UserAnswer { call, choice })
            }
            13 if value < 128 => Input::Cancel,
            13 if value < 160 => Input::Exited(ProcessExit::Code(1)),
            13 => {
                Input::Select(ConfigSelection { option: ConfigOption::Mode, id: value.to_string() })
            }
            _ => {
                now += Duration::from_millis([1, 300, 3100, 11_000][usize::from(value >> 6)]);
                Input::Sample(TerminalSample {
                    unread_byte_count: usize::from(value % 8 == 0),
                    ..TerminalSample::default()
                })
            }
        };
        let is_allowed_by_user = matches!(&input, Input::Answer(UserAnswer { call, choice: UserResponse::Allow })
            if *call == checker.request_call && checker.open_calls.contains(call));
        let effects = engine.handle_input(now, input);
        let acceptance_count = effects.iter().filter(|effect| is_acceptance(effect)).count();
        assert!(
            acceptance_count <= usize::from(is_allowed_by_user),
            "a request was allowed without the user's approval"
        );
        if effects.contains(&Effect::Start) {
            is_started = false;
        }
        checker.check_effects(effects, false);
    }
    check_cancel_ends_turn(engine, checker, now);
}

fn is_acceptance(effect: &Effect) -> bool {
    matches!(effect, Effect::SendJson(message) if message["result"]["decision"] == "accept")
}

/// Checks that a cancel ends the turn, even if the tool never responds.
fn check_cancel_ends_turn(mut engine: Engine, mut checker: InvariantChecker, now: Duration) {
    checker.check_effects(engine.handle_input(now, Input::Cancel), false);
    let idle_sample =
        Input::Sample(TerminalSample { is_canonical: true, ..TerminalSample::default() });
    for decisecond_count in 1..30 {
        checker.check_effects(
            engine.handle_input(
                now + Duration::from_millis(100 * decisecond_count),
                idle_sample.clone(),
            ),
            true,
        );
    }
    assert!(!checker.is_in_turn, "the turn has not ended 2.9 s after its cancel");
}
