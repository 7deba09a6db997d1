//! The state of a tool that is restored when the tool restarts.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Attachment, ConfigOption, Variables};

/// The known state of the tool, which is restored when it restarts.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct ToolState {
    /// Boxed, because events and inputs that carry a `ToolState` are moved on every read.
    #[serde(rename = "values")]
    pub variables: Box<Variables>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Attachment>,
    /// Every model that the tool has shown, so that the user can select it again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<String>,
    /// The modes that `mode.list` has found.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub modes: Vec<String>,
    /// The models and commands that the tool has listed. They are not saved, since the list can be
    /// long and the tool sends it at each start.
    #[serde(skip)]
    pub available_items: Arc<Vec<AvailableItem>>,
}

impl ToolState {
    /// The ids that the tool has shown or listed for `option`.
    pub fn known_ids(&self, option: ConfigOption) -> &[String] {
        match option {
            ConfigOption::Mode => &self.modes,
            ConfigOption::Model => &self.models,
        }
    }

    pub fn add_known_id(&mut self, option: ConfigOption, id: String) {
        let ids = match option {
            ConfigOption::Mode => &mut self.modes,
            ConfigOption::Model => &mut self.models,
        };
        if !id.is_empty() && !ids.contains(&id) {
            ids.push(id);
        }
    }

    pub fn filter_available_items(
        &self,
        kind: AvailableItemKind,
    ) -> impl Iterator<Item = &AvailableItem> {
        self.available_items.iter().filter(move |item| item.kind == kind)
    }
}

/// A model or a slash command that the tool has listed.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct AvailableItem {
    pub kind: AvailableItemKind,
    pub id: String,
    /// The name of a model, or the hint for a command's argument.
    pub title: String,
    pub description: String,
    /// The fields of a listed model that are needed to fill in the message that selects it.
    pub fields: Vec<(String, serde_json::Value)>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum AvailableItemKind {
    Model,
    Command,
}
