//! What a reader finds when the tool begins to wait for input. The engine stores it in the prompt
//! history and the tool state.

use crate::engine::detect::widgets::choice_list::ChoiceList;

pub enum Observation {
    Prompt(ObservedPrompt),
    /// The tool has printed a list of `choices`, and reads the selection at `line`.
    OptionList {
        line: String,
        choices: ChoiceList,
    },
}

pub struct ObservedPrompt {
    pub text: String,
    /// Whether a line editor enabled bracketed paste when it drew the prompt.
    pub is_announced: bool,
    pub is_paste_enabled: bool,
    /// The non-empty lines that the line editor has drawn above the prompt, such as attached files.
    pub lines_above: Vec<String>,
    /// The variables that rules captured before the prompt. The prompt's own captures override
    /// them.
    pub earlier_variables: Vec<(String, String)>,
}
