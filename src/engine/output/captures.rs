//! The values that rules extract from the tool's output, for the engine to store.

use crate::types::AvailableItem;

#[derive(Default)]
pub struct RuleCaptures {
    /// The name and value of each variable, in the order of the output.
    pub variables: Vec<(String, String)>,
    /// The models and commands that the tool has listed.
    pub available_items: Vec<AvailableItem>,
}

impl RuleCaptures {
    pub fn is_empty(&self) -> bool {
        self.variables.is_empty() && self.available_items.is_empty()
    }

    pub fn append(&mut self, later: Self) {
        self.variables.extend(later.variables);
        self.available_items.extend(later.available_items);
    }
}
