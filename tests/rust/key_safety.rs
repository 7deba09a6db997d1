//! Checks that the tool accepts a question only if the user has allowed it. The engine drives a
//! simulated tool, and the user responds at random.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use acp_wrap::engine::{Effect, Engine, EngineEvent, EngineStatus, Input, InputKindSummary};
use acp_wrap::profile::Profile;
use acp_wrap::types::{Prompt, ReadState, TerminalSample, UserAnswer, UserResponse};
use proptest::prelude::*;
use proptest::sample::select;

use crate::support::create_seeded_config;
use crate::support::simulated_tool::{InputMethod, ScriptStep, SimulatedTool};

/// Without `/proc`, an answer to a question that has just timed out silently stays in the terminal
/// for up to this many milliseconds. docs/safety.md states this limit.
const RACE_WINDOW_MS: u64 = 25;
/// Long enough for several turns with a few slow questions in each.
const MAX_SIMULATION_MS: u64 = 20_000;

static NO_PROFILE: LazyLock<Arc<Profile>> =
    LazyLock::new(|| Profile::from_program("sim", None).unwrap().into());

#[derive(Clone, Debug)]
struct Scenario {
    has_proc: bool,
    scripts: Vec<Vec<ScriptStep>>,
    messages: Vec<&'static str>,
    /// The user's response to each permission request, and its delay in milliseconds.
    responses: Vec<(UserResponse, u64)>,
}

/// An answer that the user is about to give.
struct PendingAnswer {
    due_ms: u64,
    /// The tool's own number for the question that the user saw.
    question_number: usize,
    answer: UserAnswer,
}

struct Simulation {
    scenario: Scenario,
    engine: Engine,
    tool: SimulatedTool,
    now_ms: u64,
    pending_answer: Option<PendingAnswer>,
    request_count: usize,
    allowed_questions: Vec<usize>,
    /// The questions without a timeout that were allowed while pending, and so must be accepted.
    required_questions: Vec<usize>,
    /// The questions that may have received a key written within `RACE_WINDOW_MS`.
    exempt_questions: Vec<usize>,
}

impl Simulation {
    fn handle_input(&mut self, input: Input) {
        for effect in self.engine.handle_input(Duration::from_millis(self.now_ms), input) {
            match effect {
                Effect::WriteKeys(keys) => {
                    let wake_ms = self.tool.get_wake_time_after_timeout();
                    if !self.scenario.has_proc
                        && wake_ms.is_some_and(|wake_ms| wake_ms <= self.now_ms + RACE_WINDOW_MS)
                    {
                        self.exempt_questions.extend(
                            (1..=keys.len()).map(|offset| self.tool.question_number + offset),
                        );
                    }
                    self.tool.write_keys(&keys);
                }
                Effect::RetractInput => {
                    let byte_count = self.tool.retract_input();
                    self.handle_input(Input::InputRetracted(byte_count));
                }
                Effect::Event(EngineEvent::PermissionRequest { call, .. }) => {
                    let (choice, delay_ms) = self.scenario.responses
                        [self.request_count % self.scenario.responses.len()]
                    .clone();
                    self.request_count += 1;
                    self.pending_answer = Some(PendingAnswer {
                        due_ms: self.now_ms + delay_ms,
                        question_number: self.tool.question_number,
                        answer: UserAnswer { call, choice },
                    });
                }
                Effect::Kill => panic!("the tool was killed although it handles every interrupt"),
                _ => {}
            }
        }
    }

    fn act_as_user(&mut self) {
        let due_answer =
            self.pending_answer.take_if(|pending_answer| pending_answer.due_ms <= self.now_ms);
        if let Some(PendingAnswer { question_number, answer, .. }) = due_answer {
            if matches!(answer.choice, UserResponse::Allow | UserResponse::AllowAlways) {
                self.allowed_questions.push(question_number);
                if question_number == self.tool.question_number
                    && self.tool.is_asking_without_timeout()
                {
                    self.required_questions.push(question_number);
                }
            }
            self.handle_input(Input::Answer(answer));
        }
        if self.engine.is_in_turn() {
            return;
        }
        let text = match self.engine.status() {
            EngineStatus::Waiting { input_kind: InputKindSummary::Message, .. } => {
                self.scenario.messages.pop()
            }
            // This user answers only permission requests.
            EngineStatus::Waiting { .. } => Some("^C"),
            EngineStatus::Working | EngineStatus::ReportedWaiting(_) | EngineStatus::Exited(_) => {
                None
            }
        };
        if let Some(text) = text {
            self.handle_input(Input::Prompt(Prompt { text: text.into(), ..Prompt::default() }));
        }
    }

    fn is_sample_due(&self) -> bool {
        self.engine
            .deadline()
            .is_some_and(|deadline| deadline <= Duration::from_millis(self.now_ms))
    }

    /// Whether the user, the engine and the tool all have nothing left to do.
    fn is_finished(&self) -> bool {
        let is_user_done = self.scenario.messages.is_empty() && self.pending_answer.is_none();
        is_user_done
            && self.tool.is_idle()
            && self.engine.deadline().is_none()
            && matches!(
                self.engine.status(),
                EngineStatus::Waiting { input_kind: InputKindSummary::Message, .. }
            )
    }

    fn tick(&mut self) {
        self.tool.advance(self.now_ms);
        self.act_as_user();
        loop {
            let output = std::mem::take(&mut self.tool.output);
            if !output.is_empty() {
                self.handle_input(Input::Output(&output));
            } else if self.is_sample_due() {
                self.handle_input(Input::Sample(self.tool.take_sample(self.scenario.has_proc)));
            } else {
                break;
            }
        }
    }
}

fn run_simulation(scenario: Scenario) -> Simulation {
    let mut simulation = Simulation {
        engine: Engine::new(NO_PROFILE.clone()),
        tool: SimulatedTool::new(scenario.scripts.clone()),
        scenario,
        now_ms: 0,
        pending_answer: None,
        request_count: 0,
        allowed_questions: Vec::new(),
        required_questions: Vec::new(),
        exempt_questions: Vec::new(),
    };
    while simulation.now_ms < MAX_SIMULATION_MS && !simulation.is_finished() {
        simulation.tick();
        simulation.now_ms += 1;
    }
    simulation
}

fn generate_scenarios() -> impl Strategy<Value = Scenario> {
    let method = prop_oneof![
        3 => Just(InputMethod::Line),
        2 => any::<bool>().prop_map(|is_echo_enabled| InputMethod::Key { is_echo_enabled }),
        2 => (0..100u64).prop_map(|linger_ms| InputMethod::Widget { linger_ms }),
        2 => Just(InputMethod::LineEditor),
        1 => select(&[InputMethod::PressEnter, InputMethod::Menu][..]),
    ];
    let question = (method, prop::option::weighted(0.4, 100..1000u64));
    // A question that has timed out is followed by a pause, during which it remains on the screen.
    let steps = (question, 1..800u64, any::<bool>()).prop_map(
        |((method, timeout_ms), pause_ms, has_pause)| {
            let mut steps = vec![ScriptStep::Ask { method, timeout_ms }];
            if has_pause || timeout_ms.is_some() {
                steps.push(ScriptStep::Sleep(pause_ms));
            }
            steps
        },
    );
    let script = prop::collection::vec(steps, 0..4).prop_map(|steps| steps.concat());
    let message = select(&["go", "go\n\ngo", "go\ny", "y\nyes\n\n"][..]);
    let choice = select(vec![
        UserResponse::Allow,
        UserResponse::Allow,
        UserResponse::AllowAlways,
        UserResponse::Reject,
        UserResponse::Cancel,
    ]);
    let responses = prop::collection::vec((choice, prop_oneof![0..3u64, 0..1200u64]), 1..8);
    (
        any::<bool>(),
        prop::collection::vec(script, 1..5),
        prop::collection::vec(message, 1..4),
        responses,
    )
        .prop_map(|(has_proc, scripts, messages, responses)| Scenario {
            has_proc,
            scripts,
            messages,
            responses,
        })
}

proptest! {
    #![proptest_config(create_seeded_config(600))]

    #[test]
    fn every_accepted_question_was_allowed_by_its_own_request(scenario in generate_scenarios()) {
        let simulation = run_simulation(scenario);
        for question_number in &simulation.tool.accepted_questions {
            let is_allowed = simulation.allowed_questions.contains(question_number) || simulation.exempt_questions.contains(question_number);
            prop_assert!(is_allowed, "question {question_number} was accepted, and {:?} were allowed", simulation.allowed_questions);
        }
        // Writing no keys at all would also pass the check above. The last answer may still be
        // pending.
        for question_number in &simulation.required_questions {
            if *question_number < simulation.tool.question_number || !simulation.engine.is_in_turn() {
                let is_accepted = simulation.tool.accepted_questions.contains(question_number);
                prop_assert!(is_accepted, "question {question_number} was allowed, but not accepted");
            }
        }
    }
}

#[test]
fn answer_message_is_not_written_to_a_shell_command_that_starts_before_it() {
    let mut engine = Engine::new(Profile::from_program("tool", None).unwrap().into());
    let sample = Input::Sample(TerminalSample {
        is_canonical: true,
        is_echo_enabled: true,
        read_state: ReadState::BlockedInRead,
        ..TerminalSample::default()
    });
    let create_prompt =
        |text: &str| Input::Prompt(Prompt { text: text.into(), ..Prompt::default() });
    let mut now = Duration::ZERO;
    let mut handle_and_sample = |inputs: Vec<Input>| {
        let mut effects = Vec::new();
        for input in inputs.into_iter().chain(std::iter::repeat_n(sample.clone(), 5)) {
            now += Duration::from_millis(100);
            effects.extend(engine.handle_input(now, input));
        }
        effects
    };
    handle_and_sample(vec![Input::Output(b"tool> ")]);
    let question = Input::Output(b"go\r\nWhat is your name? ");
    let effects = handle_and_sample(vec![create_prompt("go"), sample.clone(), question]);
    assert!(
        matches!(effects.last(), Some(Effect::Event(EngineEvent::TurnEnded { .. }))),
        "{effects:?}"
    );

    let effects = handle_and_sample(vec![
        create_prompt("y"),
        Input::ShellStarted("rm -i a".into()),
        Input::Output(b"\r\nRemove a? [y/n] "),
    ]);
    assert!(!effects.iter().any(|effect| matches!(effect, Effect::WriteKeys(_))), "{effects:?}");
    let is_request =
        |effect: &Effect| matches!(effect, Effect::Event(EngineEvent::PermissionRequest { .. }));
    assert!(effects.iter().any(is_request), "{effects:?}");
}
