//! What earlier prompts of the tool looked like: their text, and the terminal state at them. This
//! distinguishes the next prompt from output that looks the same.

use super::line_features::LineFeatures;
use super::prompt_inference::PromptInference;
use super::text::find_overlap_start;
use super::widgets::choice_list::ChoiceList;
use crate::profile::{PartialMatcher, Pattern, Profile};
use crate::types::TerminalSample;

/// The maximum length of a prompt that is found after other output on its line.
pub const MAX_PROMPT_BYTES: usize = 256;

#[derive(Default)]
pub struct PromptHistory {
    pub first_prompt_sample: Option<TerminalSample>,
    pub last_prompt_sample: Option<TerminalSample>,
    /// The text of the last prompt.
    pub last_prompt_text: String,
    /// Each prompt has directly followed the sequence that enables bracketed paste, so no other
    /// text is a prompt.
    pub announces_prompts: bool,
    /// Bracketed paste was enabled at the first prompt, so the tool is not at a prompt without it.
    pub enables_paste_at_prompt: bool,
    /// The tool leaves raw mode while it works, so raw mode means that it is waiting.
    pub returns_to_canonical_mode: bool,
    /// The tool sent a terminal query before its first prompt, and so may send one before each.
    pub sends_queries_at_prompt: bool,
    /// The last question with an option list since the prompt, and those options. A shell's
    /// `select` repeats `#? `, but prints its list only once.
    pub last_option_list: Option<(String, ChoiceList)>,
    /// The last line, other than a choice, that the user has answered with a message since the
    /// prompt. It may be the prompt of a program inside the tool, such as `(Pdb) `, so numbered
    /// lines above it are output and not an option list.
    ///
    /// Unlike the answered lines of [`PromptInference`], this is the exact text, is also stored for
    /// tools with a profile, and is cleared at each prompt.
    pub nested_prompt: Option<String>,
    pub inference: PromptInference,
}

impl PromptHistory {
    /// Clears what applied only to the previous process of the tool.
    pub fn reset_for_restart(&mut self) {
        self.inference.reset_for_restart();
        *self = Self { inference: std::mem::take(&mut self.inference), ..Self::default() };
    }

    /// `is_announced` means that `prompt` directly follows the sequence that enables bracketed
    /// paste.
    pub fn record_prompt(
        &mut self,
        prompt: &str,
        is_announced: bool,
        is_paste_enabled: bool,
        sample: TerminalSample,
    ) {
        if self.first_prompt_sample.is_none() {
            self.first_prompt_sample = Some(sample);
            self.announces_prompts = is_announced;
            self.enables_paste_at_prompt = is_paste_enabled;
        }
        self.announces_prompts &= is_announced;
        self.last_prompt_sample = Some(sample);
        self.last_option_list = None;
        self.nested_prompt = None;
        prompt.clone_into(&mut self.last_prompt_text);
    }

    pub fn record_sample(&mut self, sample: TerminalSample) {
        let has_raw_mode_prompt = self.first_prompt_sample.is_some_and(|first| !first.is_canonical);
        self.returns_to_canonical_mode |= has_raw_mode_prompt && sample.is_canonical;
    }

    /// Whether `prompt` contains a sentence although the last prompt had none, which suggests a
    /// question.
    pub fn has_new_sentence(&self, prompt: &str) -> bool {
        LineFeatures::new(prompt).has_sentence()
            && !LineFeatures::new(&self.last_prompt_text).has_sentence()
    }

    /// Without a profile, the pattern matches nothing until the prompt has been inferred.
    pub fn get_prompt_pattern<'a>(&'a self, profile: &'a Profile) -> &'a Pattern {
        self.inference.prompt_patterns().map_or(profile.driver.ready(), |(pattern, _)| pattern)
    }

    fn get_partial_matcher<'a>(&'a self, profile: &'a Profile) -> &'a PartialMatcher {
        let inferred_patterns = self.inference.prompt_patterns();
        inferred_patterns.map_or(&profile.partial_prompt_matcher, |(_, matcher)| matcher)
    }

    /// Returns how many bytes of the incomplete `line` cannot be part of the prompt, and so can be
    /// streamed. With the prompt `>>> `, the `>>` at the end of `done>>` must be buffered.
    pub fn get_streamable_length(
        &self,
        profile: &Profile,
        line: &str,
        is_paste_enabled: bool,
    ) -> usize {
        if self.announces_prompts && !is_paste_enabled {
            return line.len();
        }
        let partial_match_start = self
            .get_partial_matcher(profile)
            .find_partial_match(line, get_prompt_start_offsets(line));
        let is_match =
            line.len() <= MAX_PROMPT_BYTES && self.get_prompt_pattern(profile).is_match(line);
        let full_match_start = if is_match { self.find_prompt(profile, line) } else { None };
        let overlap_start = find_overlap_start(line, &self.last_prompt_text);
        partial_match_start.into_iter().chain(full_match_start).fold(overlap_start, usize::min)
    }

    /// Returns the offset of the prompt, if `line` ends in one.
    pub fn find_prompt(&self, profile: &Profile, line: &str) -> Option<usize> {
        if !self.last_prompt_text.trim().is_empty()
            && let Some(prefix) = line.strip_suffix(&self.last_prompt_text)
        {
            return Some(prefix.len());
        }
        get_prompt_start_offsets(line)
            .find(|&offset| self.get_prompt_pattern(profile).is_match(&line[offset..]))
    }
}

/// Returns the offsets in `line` at which a prompt could start.
pub fn get_prompt_start_offsets(line: &str) -> impl Iterator<Item = usize> {
    let end = line.trim_end_matches(' ').len();
    (end.saturating_sub(MAX_PROMPT_BYTES)..end).filter(|&offset| line.is_char_boundary(offset))
}
