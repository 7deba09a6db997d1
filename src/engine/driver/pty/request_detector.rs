//! Classifies the screen of a busy tool, and creates the input request that it shows.

use crate::engine::detect::input_readiness::InputReadiness;
use crate::engine::detect::input_request::InputRequest;
use crate::engine::detect::prompt_history::PromptHistory;
use crate::engine::detect::{Classification, ExpectedInput, ScreenView, classify_screen};
use crate::engine::driver::context::EngineContext;
use crate::engine::keys::SampleContext;
use crate::engine::output::{Observation, OutputReader, StreamContext};
use crate::engine::tool_state::ToolStateStore;
use crate::profile::Profile;
use crate::types::TerminalSample;

/// What the driver knows of the request that may come next.
pub struct Expectation<'a> {
    pub input: ExpectedInput<'a>,
    pub is_in_shell_command: bool,
    pub supports_elicitation: bool,
}

pub enum Detection {
    Busy,
    /// The tool may be waiting at something unrecognized, and the user has been told so.
    HintShown,
    Request(Box<InputRequest>),
}

pub struct RequestDetector<'a> {
    pub output: &'a mut OutputReader,
    pub history: &'a mut PromptHistory,
}

impl RequestDetector<'_> {
    pub fn detect_request(
        &mut self,
        SampleContext { now, sample, readiness }: SampleContext,
        Expectation { input, is_in_shell_command, supports_elicitation }: Expectation,
        context: &mut EngineContext,
    ) -> Detection {
        let EngineContext { profile, transcript, tool_state, .. } = context;
        let view = self.output.create_view(now, input, is_in_shell_command, supports_elicitation);
        match classify_and_infer_prompt(profile, self.history, &view, readiness) {
            classification @ (Classification::Busy
            | Classification::FirstPrompt(_)
            | Classification::LongIdle) => {
                let stream_context =
                    StreamContext { now, expected_input: input, readiness: Some(readiness) };
                self.output.stream_text(stream_context, self.history, transcript);
                if let Classification::LongIdle = classification
                    && let excerpt = self.output.format_excerpt()
                    && !excerpt.is_empty()
                {
                    transcript.show_hint(&format!("may be waiting for input at: {excerpt}"));
                    return Detection::HintShown;
                }
                Detection::Busy
            }
            Classification::Animation => {
                transcript.show_hint("shows a full screen that keeps changing.");
                Detection::HintShown
            }
            classification => {
                let (request, observation) = self.output.begin_input_request(
                    now,
                    classification,
                    sample,
                    self.history,
                    transcript,
                );
                if let Some(observation) = observation {
                    self.apply_observation(observation, sample, tool_state);
                }
                Detection::Request(Box::new(request))
            }
        }
    }

    fn apply_observation(
        &mut self,
        observation: Observation,
        sample: TerminalSample,
        tool_state: &mut ToolStateStore,
    ) {
        match observation {
            Observation::Prompt(prompt) => {
                let text = &prompt.text;
                self.history.record_prompt(
                    text,
                    prompt.is_announced,
                    prompt.is_paste_enabled,
                    sample,
                );
                let files =
                    tool_state.parse_listed_files(prompt.lines_above.iter().map(String::as_str));
                tool_state.set_variables(prompt.earlier_variables);
                tool_state.record_prompt(text, files);
            }
            Observation::OptionList { line, choices } => {
                self.history.last_option_list = Some((line, choices))
            }
        }
    }
}

/// Classifies `view`. If it shows a new form of an inferred prompt, adds that to `history`.
fn classify_and_infer_prompt(
    profile: &Profile,
    history: &mut PromptHistory,
    view: &ScreenView,
    readiness: InputReadiness,
) -> Classification {
    match (classify_screen(profile, history, view, readiness), view) {
        (Classification::FirstPrompt(line), _) => {
            history.inference.set_first_prompt(&line);
            classify_screen(profile, history, view, readiness)
        }
        (Classification::ChangedPrompt { start }, ScreenView::Line(view)) => {
            history.inference.add_variant(view.line[start..].trim_end());
            Classification::Prompt { start, is_certain: false }
        }
        (classification, _) => classification,
    }
}
