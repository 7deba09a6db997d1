//! The variables that a profile's patterns capture from the output of a tool.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::ConfigOption;

/// Set if the tool has saved a conversation that it can resume. The value may be its id.
pub const CONVERSATION: &str = "conversation";
pub const COST: &str = "cost";
const INPUT_TOKENS: &str = "input";
const OUTPUT_TOKENS: &str = "output";
const CONTEXT_SIZE: &str = "size";

/// The variables of one tool. The built-in ones are fields. All of them can also be accessed by the
/// name that profiles use, and are stored as one map from that name to the text.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(from = "BTreeMap<String, String>", into = "BTreeMap<String, String>")]
pub struct Variables {
    pub mode: Option<String>,
    pub model: Option<String>,
    pub input_tokens: Option<Quantity>,
    pub output_tokens: Option<Quantity>,
    /// The size of the model's context window, in tokens.
    pub context_size: Option<Quantity>,
    /// In US dollars.
    pub cost: Option<Quantity>,
    custom: BTreeMap<String, String>,
}

impl Variables {
    pub fn get(&self, name: &str) -> Option<&str> {
        let quantity = match name {
            _ if let Some(option) = ConfigOption::from_name(name) => return self.selected(option),
            INPUT_TOKENS => &self.input_tokens,
            OUTPUT_TOKENS => &self.output_tokens,
            CONTEXT_SIZE => &self.context_size,
            COST => &self.cost,
            _ => return self.custom.get(name).map(String::as_str),
        };
        quantity.as_ref().map(|quantity| quantity.text.as_str())
    }

    pub fn contains(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// An empty `value` clears the variable.
    pub fn set(&mut self, name: &str, value: String) {
        let value = (!value.is_empty()).then_some(value);
        match name {
            _ if let Some(option) = ConfigOption::from_name(name) => self.select(option, value),
            INPUT_TOKENS => self.input_tokens = value.map(Quantity::new),
            OUTPUT_TOKENS => self.output_tokens = value.map(Quantity::new),
            CONTEXT_SIZE => self.context_size = value.map(Quantity::new),
            COST => self.cost = value.map(Quantity::new),
            _ if let Some(value) = value => _ = self.custom.insert(name.to_owned(), value),
            _ => _ = self.custom.remove(name),
        }
    }

    /// The id of the value that is selected for `option`.
    pub fn selected(&self, option: ConfigOption) -> Option<&str> {
        match option {
            ConfigOption::Mode => self.mode.as_deref(),
            ConfigOption::Model => self.model.as_deref(),
        }
    }

    pub fn select(&mut self, option: ConfigOption, id: Option<String>) {
        match option {
            ConfigOption::Mode => self.mode = id,
            ConfigOption::Model => self.model = id,
        }
    }

    pub fn cost_in_dollars(&self) -> Option<f64> {
        self.cost.as_ref()?.value
    }

    /// The number of tokens in the context window and the size of that window, if both are known.
    pub fn context_usage(&self) -> Option<(u64, u64)> {
        let input_count = self.input_tokens.as_ref()?.value?;
        let output_count = self.output_tokens.as_ref().and_then(|count| count.value);
        let size = self.context_size.as_ref()?.value?;
        Some(((input_count + output_count.unwrap_or(0.0)).round() as u64, size as u64))
    }
}

impl Extend<(String, String)> for Variables {
    fn extend<I: IntoIterator<Item = (String, String)>>(&mut self, values: I) {
        for (name, value) in values {
            self.set(&name, value);
        }
    }
}

impl From<BTreeMap<String, String>> for Variables {
    fn from(values: BTreeMap<String, String>) -> Self {
        let mut variables = Self::default();
        variables.extend(values);
        variables
    }
}

impl From<Variables> for BTreeMap<String, String> {
    fn from(mut variables: Variables) -> Self {
        let mut values = std::mem::take(&mut variables.custom);
        let option_names = ConfigOption::ALL.map(ConfigOption::name);
        for name in
            option_names.into_iter().chain([INPUT_TOKENS, OUTPUT_TOKENS, CONTEXT_SIZE, COST])
        {
            values.extend(variables.get(name).map(|value| (name.to_owned(), value.to_owned())));
        }
        values
    }
}

/// A number as a tool has printed it, such as `1,234`, `2.4k`, or a sum such as `700 + 300`.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantity {
    text: String,
    /// The sum of the terms that are numbers. `None` if no term is one.
    value: Option<f64>,
}

impl Quantity {
    pub fn new(text: String) -> Self {
        let terms = text.split(" + ").filter_map(|term| parse_number(term.trim()));
        Self { value: terms.reduce(|sum, term| sum + term), text }
    }
}

/// Parses a number with optional thousands separators and unit suffix: `1,234`, `2.4k`, `1M`.
pub fn parse_number(text: &str) -> Option<f64> {
    let text = text.replace(',', "");
    let scale = match text.chars().last() {
        Some('k' | 'K') => 1e3,
        Some('M') => 1e6,
        _ => 1.0,
    };
    let number: f64 = text.trim_end_matches(['k', 'K', 'M']).parse().ok()?;
    Some(number * scale).filter(|number| number.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usage_is_parsed_and_the_original_text_is_stored() {
        let json = r#"{"cost":"0.5","input":"2.4k + n/a + 1,000","mode":"ask","output":"7","size":"1M","thread":"t"}"#;
        let variables: Variables = serde_json::from_str(json).unwrap();
        assert_eq!(variables.context_usage(), Some((3407, 1_000_000)));
        assert_eq!(variables.cost_in_dollars(), Some(0.5));
        assert_eq!(variables.selected(ConfigOption::Mode), Some("ask"));
        assert_eq!(serde_json::to_string(&variables).unwrap(), json);
    }
}
