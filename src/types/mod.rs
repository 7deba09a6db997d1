//! Plain data types that several layers share.

mod approval_policy;
mod builtin_regex;
mod config_option;
mod file_change;
mod notice;
mod process;
mod prompt;
mod reported_edit;
mod terminal_sample;
mod tool_call;
mod tool_state;
mod turn;
mod variables;

pub use approval_policy::*;
pub use builtin_regex::*;
pub use config_option::*;
pub use file_change::*;
pub use notice::*;
pub use process::*;
pub use prompt::*;
pub use reported_edit::*;
pub use terminal_sample::*;
pub use tool_call::*;
pub use tool_state::*;
pub use turn::*;
pub use variables::*;
