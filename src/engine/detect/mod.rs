//! Classifies the screen: whether the tool is waiting for input, and for what kind.
//!
//! [`classify_screen`] is a pure function of the profile and of three inputs:
//!
//! - [`ScreenView`]: what the screen shows, such as the cursor line;
//! - [`input_readiness::InputReadiness`]: what a terminal sample shows, such as a blocked read;
//! - [`prompt_history::PromptHistory`]: how the tool's earlier prompts looked.
//!
//! `classifier` runs the checks of `screen_checks`, `prompt_checks` and `question_checks` in a
//! fixed order. They use [`line_features`] to decide whether a line asks something, and
//! [`idle_threshold`] to decide whether the tool has stopped.

mod check_context;
mod classification;
mod classifier;
mod command_prompt;
pub mod confirmation;
pub mod idle_threshold;
pub mod input_readiness;
pub mod input_request;
pub mod key_sequence;
pub mod line_features;
pub mod pager;
mod prompt_checks;
pub mod prompt_history;
pub mod prompt_inference;
pub mod prompt_shape;
mod question_checks;
mod screen_checks;
mod screen_view;
pub mod secret_prompt;
#[cfg(test)]
mod tests;
pub mod text;
pub mod tool_call;
pub mod tui_state;
pub mod widgets;

pub use classification::{Classification, DetectedQuestion, QuestionLayout};
pub use classifier::classify_screen;
pub use screen_view::{CursorLineView, ExpectedInput, OutputSinceInput, ScreenView};
