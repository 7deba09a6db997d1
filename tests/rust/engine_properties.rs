//! Seeded property tests of the engine.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use acp_wrap::engine::{Effect, Engine, EngineEvent, Input};
use acp_wrap::profile::Profile;
use acp_wrap::types::{Prompt, ReadState, TerminalSample};
use proptest::prelude::*;
use proptest::sample::select;

use crate::support::{create_seeded_config, engine_invariants};

static PYTHON_PROFILE: LazyLock<Arc<Profile>> =
    LazyLock::new(|| Profile::load("python", Some(false)).unwrap().into());

fn generate_input_bytes() -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(any::<u8>(), 100..400)
}

/// Generates chunks of output, some of which look like a prompt, and whether the tool pauses after
/// each.
fn generate_chunks_with_pauses() -> impl Strategy<Value = Vec<(&'static str, bool)>> {
    let chunks = &["a", "é日", "\n", " ", "\t", ">>> ", ">", "... ", "--More--", "Go? [Y/n] "];
    prop::collection::vec((select(&chunks[..]), any::<bool>()), 1..40)
}

proptest! {
    #![proptest_config(create_seeded_config(1500))]

    #[test]
    fn pty_driver_ends_each_turn_closes_its_calls_and_writes_keys_only_on_a_sample(bytes in generate_input_bytes()) {
        engine_invariants::check_pty_invariants(&bytes);
    }

    #[test]
    fn json_driver_ends_each_turn_closes_its_calls_and_allows_only_what_the_user_allows(bytes in generate_input_bytes()) {
        engine_invariants::check_json_invariants(&bytes);
    }
}

proptest! {
    #![proptest_config(create_seeded_config(200))]

    #[test]
    fn streamed_text_is_never_retracted_or_repeated(chunks in generate_chunks_with_pauses()) {
        let mut engine = Engine::new(PYTHON_PROFILE.clone());
        let mut now = Duration::ZERO;
        let mut streamed_text = String::new();
        let mut send_input = |input: Input| {
            now += Duration::from_millis(400);
            for effect in engine.handle_input(now, input) {
                if let Effect::Event(EngineEvent::Message { text, .. }) = effect {
                    streamed_text += &text;
                }
            }
            streamed_text.clone()
        };
        let create_sample = |read_state| {
            let is_canonical = read_state == ReadState::Running;
            Input::Sample(TerminalSample { is_canonical, is_echo_enabled: true, read_state, ..TerminalSample::default() })
        };
        send_input(Input::Output(b">>> "));
        send_input(create_sample(ReadState::BlockedInRead));
        send_input(Input::Prompt(Prompt { text: "go".into(), ..Prompt::default() }));
        send_input(create_sample(ReadState::BlockedInRead));
        send_input(Input::Output(b"go\r\n"));
        let mut printed_text = String::new();
        for (chunk, has_pause) in chunks.into_iter().chain([("end\n", false)]) {
            printed_text += chunk;
            let text_so_far = send_input(Input::Output(chunk.replace('\n', "\r\n").as_bytes()));
            let text_so_far = if has_pause { send_input(create_sample(ReadState::Running)) } else { text_so_far };
            prop_assert!(printed_text.starts_with(&text_so_far), "{text_so_far:?}");
        }
        send_input(Input::Output(b">>> "));
        prop_assert_eq!(send_input(create_sample(ReadState::BlockedInRead)), printed_text);
    }
}
