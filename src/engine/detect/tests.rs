//! Tests `classify_screen` on screens and terminal samples.

use std::sync::LazyLock;
use std::time::Duration;

use ReadState::{BlockedInRead, Polling, Running, Unknown};

#[derive(Clone, Copy, Debug)]
enum TerminalMode {
    Canonical,
    /// Canonical, without echo.
    NoEcho,
    Raw,
}
use TerminalMode::{Canonical, NoEcho, Raw};

use super::classification::{Classification, DetectedQuestion, QuestionLayout};
use super::classifier::{classify_screen, classify_tui_state};
use super::input_readiness::InputReadiness;
use super::input_request::InputKind;
use super::prompt_history::PromptHistory;
use super::screen_view::{CursorLineView, ExpectedInput, OutputSinceInput, ScreenView};
use super::tui_state::TuiState;
use super::widgets::menu::Menu;
use crate::emulator::Emulator;
use crate::profile::Profile;
use crate::types::{ReadState, TerminalSample};

/// The output, the terminal mode, the read state, the idle time in milliseconds, and the expected
/// classification.
type TestCase = (&'static str, TerminalMode, ReadState, u64, &'static str);

const ALTERNATE_SCREEN: &str = "\x1b[?1049htext\n~\n~\x1b[H";

static BASH: LazyLock<Profile> = LazyLock::new(|| Profile::load("bash", None).unwrap());
static NO_PROFILE: LazyLock<Profile> =
    LazyLock::new(|| Profile::from_program("tool", None).unwrap());

fn create_sample(mode: TerminalMode, read_state: ReadState) -> TerminalSample {
    let (is_canonical, is_echo_enabled) = (!matches!(mode, Raw), matches!(mode, Canonical));
    TerminalSample { is_canonical, is_echo_enabled, read_state, ..TerminalSample::default() }
}

fn create_history_with_prompt(prompt: &str, mode: TerminalMode) -> PromptHistory {
    let mut history = PromptHistory::default();
    history.record_prompt(prompt, false, false, create_sample(mode, BlockedInRead));
    history
}

fn format_classification(classification: Classification) -> String {
    let label = match classification {
        Classification::Busy => "busy",
        Classification::LongIdle => "long idle",
        Classification::ProfileQuestion { index, .. } => return format!("question {index}"),
        Classification::Prompt { start, is_certain } => {
            let offset_text = if start > 0 { format!(" from {start}") } else { String::new() };
            return format!("{}prompt{offset_text}", if is_certain { "" } else { "uncertain " });
        }
        Classification::HiddenPrompt => "hidden prompt",
        Classification::FirstPrompt(line) => return format!("first prompt `{line}`"),
        Classification::ChangedPrompt { .. } => "changed prompt",
        Classification::ContinuationPrompt => "continuation",
        Classification::DetectedQuestion(question) => return format_question(*question),
        Classification::Pager(_) => "pager",
        Classification::UnknownDrawing => "drawing",
        Classification::FullScreen => "full screen",
        Classification::Animation => "animation",
        Classification::TuiInput => "tui ready",
    };
    label.into()
}

/// A menu's selected item has a `>` before it, and a checked one a `+` after it.
fn format_question(question: DetectedQuestion) -> String {
    let menu =
        if let QuestionLayout::Widget(widget) = question.layout { widget.menu } else { None };
    match (question.kind, menu) {
        (InputKind::Permission(_), _) => "yes or no".into(),
        (InputKind::Secret, _) => "secret".into(),
        (InputKind::Choice(choices), _) => {
            format!("choice of {}", choices.get_unique_labels().join(" "))
        }
        (_, Some(Menu { choices, .. })) => {
            let mut text =
                String::from(if choices.is_multi_select { "checkboxes" } else { "menu" });
            for (index, item) in choices.items.iter().enumerate() {
                let pointer = if index == choices.selected_index { ">" } else { "" };
                let check_mark = if choices.is_multi_select && item.is_checked { "+" } else { "" };
                text += &format!(" {pointer}{}{check_mark}", item.name);
            }
            text
        }
        _ => "unknown".into(),
    }
}

fn assert_classifications(
    profile: &Profile,
    history: &PromptHistory,
    expected_input: ExpectedInput,
    cases: &[TestCase],
) {
    for (output, mode, read_state, idle_ms, expected) in cases {
        let mut emulator = Emulator::new(80);
        emulator.feed(output.replace('\n', "\r\n").as_bytes(), |_| {});
        let view = ScreenView::Line(CursorLineView {
            output_since_input: if output.contains('\n') {
                OutputSinceInput::Lines
            } else {
                OutputSinceInput::NoLines
            },
            ..CursorLineView::new(&emulator, expected_input)
        });
        let readiness = InputReadiness::from_sample(
            create_sample(*mode, *read_state),
            Duration::from_millis(*idle_ms),
            history,
        );
        let classification = classify_screen(profile, history, &view, readiness);
        assert_eq!(
            format_classification(classification),
            *expected,
            "{output:?}, {mode:?}, {read_state:?}, {idle_ms} ms"
        );
    }
}

#[test]
fn classifies_prompts_questions_and_screens_after_the_first_prompt() {
    let cases = [
        ("bash$ ", Raw, BlockedInRead, 0, "prompt"),
        ("bash$ ", Raw, Running, 9000, "busy"),
        ("bash$ ", Raw, Unknown, 0, "busy"),
        ("bash$ ", Raw, Unknown, 250, "prompt"),
        ("bash$ ", Canonical, BlockedInRead, 50, "unknown"),
        ("no newlinebash$ ", Raw, BlockedInRead, 0, "prompt from 10"),
        ("(venv) bash$ ", Raw, BlockedInRead, 0, "prompt from 7"),
        ("Press Enter to wipe bash$ ", Raw, BlockedInRead, 0, "uncertain prompt from 20"),
        ("Wipe? (y/n)\nbash$ ", Raw, BlockedInRead, 0, "uncertain prompt"),
        ("Go? [Y/n] ", Canonical, BlockedInRead, 0, "yes or no"),
        ("Go? [Y/n] ", Canonical, Polling, 0, "busy"),
        ("Go? [Y/n] ", Canonical, Polling, 80, "yes or no"),
        ("Go? [Y/n] ", Canonical, Running, 9000, "busy"),
        ("Delete everything (Y/n) > ", Raw, BlockedInRead, 0, "yes or no"),
        ("-- More files found. Delete them too? [Y/n] ", Raw, BlockedInRead, 0, "yes or no"),
        ("Reset the password for bob? [y/N]: ", Canonical, BlockedInRead, 0, "yes or no"),
        ("Revoke this token (y/n)? ", NoEcho, BlockedInRead, 0, "yes or no"),
        ("--More--(12%)", Raw, BlockedInRead, 0, "pager"),
        ("(END)", Raw, Polling, 0, "pager"),
        ("--More--", Canonical, BlockedInRead, 50, "unknown"),
        ("-- More files follow, press a key ", Raw, BlockedInRead, 50, "unknown"),
        ("Password: ", Raw, BlockedInRead, 0, "secret"),
        ("Say it: ", NoEcho, BlockedInRead, 0, "secret"),
        ("Name: ", Canonical, BlockedInRead, 49, "busy"),
        ("Name: ", Canonical, BlockedInRead, 50, "unknown"),
        ("Name: ", Canonical, Unknown, 2999, "busy"),
        ("Name: ", Canonical, Unknown, 3000, "unknown"),
        ("Working", Canonical, Polling, 3000, "long idle"),
        ("Step 1: ", Canonical, Unknown, 9000, "long idle"),
        ("Step 1: ", Canonical, Polling, 9000, "long idle"),
        ("Enter a value: ", Canonical, Polling, 80, "unknown"),
        ("Press Ctrl-C to stop ", Raw, Polling, 9000, "long idle"),
        ("\x1b[7mYes\x1b[m\nNo\n", Raw, BlockedInRead, 50, "drawing"),
        ("\x1b[?25lWorking", Raw, Unknown, 3000, "long idle"),
        ("> a quote\n  that goes on\nName: ", Canonical, BlockedInRead, 50, "unknown"),
        ("\x1b[?25l\x1b[H\x1b[2Jload: 1.0\n", Raw, Polling, 1100, "drawing"),
        (ALTERNATE_SCREEN, Raw, BlockedInRead, 50, "full screen"),
        (ALTERNATE_SCREEN, Raw, Polling, 1000, "busy"),
        (ALTERNATE_SCREEN, Raw, Polling, 1100, "full screen"),
        (ALTERNATE_SCREEN, Raw, Running, 3000, "full screen"),
        ("\x1b[?1049h\n~\x1b[Hbash$ ", Raw, BlockedInRead, 50, "full screen"),
        ("\x1b[?1049hSave? (y/n) ", Raw, BlockedInRead, 50, "full screen"),
        ("\x1b[?1049hbash$ ", Raw, BlockedInRead, 0, "prompt"),
    ];
    assert_classifications(
        &BASH,
        &create_history_with_prompt("bash$ ", Raw),
        ExpectedInput::Anything,
        &cases,
    );
}

#[test]
fn classifies_menus_option_lists_and_text_fields() {
    let cases = [
        ("Env?\n> a\n  b\n", Raw, BlockedInRead, 30, "menu >a b"),
        ("Env?\n> a\n  b\n", Canonical, BlockedInRead, 50, "unknown"),
        ("  a\n❯ b", Raw, Polling, 29, "busy"),
        ("  a\n❯ b", Raw, Polling, 30, "menu a >b"),
        ("  a\n❯ b", Raw, Unknown, 80, "menu a >b"),
        ("Env?\n\x1b[7ma\x1b[m\nb\n", Raw, BlockedInRead, 50, "menu >a b"),
        ("\x1b[?25l? Env\n  a\n ───\n👉 b\n   c", Raw, BlockedInRead, 50, "menu >b c"),
        ("\x1b[?25lEnv\n│ ○ a\n│ ● b \x1b[2m(hint)\x1b[m", Raw, BlockedInRead, 50, "menu a >b"),
        ("\x1b[?25lEnv\n> [ ] a\n  [x] b", Raw, BlockedInRead, 50, "checkboxes >a b+"),
        ("\x1b[?25lEnv\n◼ \x1b[2ma\x1b[m\n◻ b", Raw, BlockedInRead, 50, "checkboxes a+ >b"),
        ("\x1b[?25lGo?\n● Yes / ○ No\n", Raw, BlockedInRead, 50, "yes or no"),
        ("Env?\n> a\n  b\nPress any key\n", Raw, BlockedInRead, 50, "drawing"),
        ("\x1b[?25l● Done\n  in a second\n", Raw, Polling, 9000, "long idle"),
        ("1) a\t3) c\n2) b\n#? ", Canonical, BlockedInRead, 0, "choice of a b c"),
        ("[0] a\n[1] b\nYour choice: ", Canonical, BlockedInRead, 0, "choice of a b"),
        ("\x1b[?25l? Go? (y/N) › false", Raw, Polling, 80, "yes or no"),
        ("\x1b[?25l? Name ‣ \x1b[46m \x1b[m", Raw, Polling, 80, "unknown"),
        ("\x1b[?25l? Name", Raw, Polling, 80, "busy"),
        ("Tips:\n1. a\n2. b\nName: ", Canonical, BlockedInRead, 50, "unknown"),
    ];
    assert_classifications(
        &BASH,
        &create_history_with_prompt("bash$ ", Raw),
        ExpectedInput::Anything,
        &cases,
    );
}

#[test]
fn classifies_a_similar_line_as_a_changed_prompt() {
    let mut history = create_history_with_prompt("db=# ", Raw);
    history.inference.set_first_prompt("db=#");
    let cases = [
        ("BEGIN\ndb=*# ", Raw, BlockedInRead, 50, "changed prompt"),
        ("shop=# ", Raw, BlockedInRead, 50, "changed prompt"),
        ("shop=# ", Canonical, BlockedInRead, 50, "unknown"),
        ("db-# ", Raw, BlockedInRead, 50, "unknown"),
        ("Drop it all # ", Raw, BlockedInRead, 50, "unknown"),
        ("Name: ", Raw, BlockedInRead, 50, "unknown"),
    ];
    assert_classifications(&NO_PROFILE, &history, ExpectedInput::Anything, &cases);
}

#[test]
fn classifies_continuation_prompts_while_a_message_has_more_lines() {
    let cases = [
        ("> ", Canonical, BlockedInRead, 0, "continuation"),
        ("db-# ", Canonical, BlockedInRead, 0, "continuation"),
        ("", Canonical, BlockedInRead, 0, "continuation"),
        ("", Canonical, Unknown, 250, "busy"),
        ("Press Enter to wipe ", Canonical, BlockedInRead, 50, "unknown"),
        ("About to wipe.\n> ", Canonical, BlockedInRead, 50, "unknown"),
        ("About to wipe.\n", Canonical, BlockedInRead, 50, "unknown"),
        ("? ", Canonical, BlockedInRead, 50, "unknown"),
        ("(Y/n) > ", Canonical, BlockedInRead, 0, "yes or no"),
    ];
    assert_classifications(
        &BASH,
        &create_history_with_prompt("db=# ", Canonical),
        ExpectedInput::NextLine { nested_prompt: "" },
        &cases,
    );
    let nested_prompt_cases = [("1\n(Pdb) ", Raw, BlockedInRead, 0, "continuation")];
    let expected_input = ExpectedInput::NextLine { nested_prompt: "(Pdb) " };
    assert_classifications(
        &BASH,
        &create_history_with_prompt("bash$ ", Raw),
        expected_input,
        &nested_prompt_cases,
    );
}

#[test]
fn classifies_background_output_as_a_hidden_prompt_unless_it_is_a_question() {
    let cases = [
        ("done\n", Raw, BlockedInRead, 0, "hidden prompt"),
        ("done\n", Canonical, BlockedInRead, 50, "unknown"),
        ("Press Enter to wipe ", Raw, BlockedInRead, 50, "unknown"),
        ("Wipe it all?\n", Raw, BlockedInRead, 50, "unknown"),
    ];
    assert_classifications(
        &BASH,
        &create_history_with_prompt("bash$ ", Raw),
        ExpectedInput::SamePrompt,
        &cases,
    );
}

#[test]
fn distinguishes_the_first_prompt_from_questions_without_a_profile() {
    let cases = [
        ("ops[1]% ", Canonical, BlockedInRead, 50, "first prompt `ops[1]%`"),
        ("You: ", Canonical, BlockedInRead, 50, "first prompt `You:`"),
        ("In [1]: ", Raw, Polling, 250, "first prompt `In [1]:`"),
        ("?- ", Raw, BlockedInRead, 50, "first prompt `?-`"),
        ("Press Ctrl-D to leave.\n(Pdb) ", Raw, BlockedInRead, 50, "first prompt `(Pdb)`"),
        ("", Canonical, BlockedInRead, 50, "first prompt ``"),
        ("", Canonical, Unknown, 250, "busy"),
        ("Name: ", Canonical, BlockedInRead, 50, "unknown"),
        ("Which region? ", Canonical, BlockedInRead, 50, "unknown"),
        ("Project name [demo]: ", Canonical, BlockedInRead, 50, "unknown"),
        ("Press Enter to wipe ", Canonical, BlockedInRead, 50, "unknown"),
        ("Press Enter to wipe\n", Canonical, BlockedInRead, 50, "unknown"),
        ("1) Wipe\n2) Keep\n> ", Canonical, BlockedInRead, 50, "choice of Wipe Keep"),
        ("* A tip that\n  goes on\ndb> ", Raw, BlockedInRead, 50, "unknown"),
        ("Trust this folder?\n> Yes\n  No", Raw, BlockedInRead, 50, "menu >Yes No"),
        ("Trust this folder?\n(x) Yes\n( ) No", Raw, BlockedInRead, 50, "menu >Yes No"),
    ];
    assert_classifications(&NO_PROFILE, &PromptHistory::default(), ExpectedInput::Anything, &cases);
}

#[test]
fn profile_question_has_priority_and_a_model_pause_is_not_a_question() {
    let cases = [
        ("Approve tool call? [y/N]: ", Canonical, BlockedInRead, 0, "question 0"),
        ("Here is the plan: ", Canonical, Unknown, 9000, "long idle"),
    ];
    assert_classifications(
        &Profile::load("llm", None).unwrap(),
        &PromptHistory::default(),
        ExpectedInput::Anything,
        &cases,
    );
}

#[test]
fn tui_is_ready_only_with_a_stable_screen_and_no_pending_key() {
    for (state, stable_ms, is_key_pending, expected) in [
        (TuiState::Ready, 250, false, "tui ready"),
        (TuiState::Ready, 249, false, "busy"),
        (TuiState::Ready, 9000, true, "busy"),
        (TuiState::Busy, 9000, false, "busy"),
        (TuiState::Unknown, 3000, false, "long idle"),
    ] {
        assert_eq!(
            format_classification(classify_tui_state(
                &state,
                Duration::from_millis(stable_ms),
                is_key_pending
            )),
            expected
        );
    }
}
