//! The settings of a tool that the user can select in the client.

use serde::{Deserialize, Serialize};

/// A setting of the tool that the user can select in the client.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub enum ConfigOption {
    #[serde(rename = "mode")]
    Mode,
    #[serde(rename = "model")]
    Model,
}

impl ConfigOption {
    pub const ALL: [Self; 2] = [Self::Mode, Self::Model];

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|option| option.name() == name)
    }

    /// The name of its profile table, its variable and its ACP config option.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mode => "mode",
            Self::Model => "model",
        }
    }
}

impl std::fmt::Display for ConfigOption {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.name())
    }
}

/// The user has selected the value `id` for `option`.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ConfigSelection {
    #[serde(rename = "name")]
    pub option: ConfigOption,
    pub id: String,
}
