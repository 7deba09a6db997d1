//! Recognises text that tells the user which keys to press in a widget.

use std::sync::LazyLock;

use regex::Regex;

use crate::types::compile_regex;

pub fn is_key_help(text: &str) -> bool {
    static KEY_HELP: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(
            r"[↑↓←→⏎↵]|(?i-u:\barrow|\bshortcuts|\binstructions:|\benter/return|\bctrl\+|<(space|enter)>|\b(space|enter|return)\b(?u:.)*\b(select|submit|confirm|toggle)|\btoggle all)",
        )
    });
    KEY_HELP.is_match(text)
}
