//! `acp-wrap man`: one man page for all the commands, generated from their help.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

pub const HELP: &str = "\
Example:
  acp-wrap man > acp-wrap.1 && man ./acp-wrap.1";

const ENVIRONMENT_VARIABLES: [(&str, &str); 5] = [
    ("ACP_WRAP_CLIENT", "The editor's name, such as avante, for an editor that does not send it."),
    (
        "ACP_WRAP_TOKEN",
        "The token that clients of --listen must send. If it is not set, a random one is printed.",
    ),
    ("ACP_WRAP_LOG", "How much is logged on stderr: warn (the default), info or off."),
    ("ACP_WRAP_LOGIN", "If set, run the tool's own login in this terminal instead of serving."),
    (
        "ACP_WRAP_NO_PROC",
        "If set, don't use /proc to see whether the tool waits for input, as on other systems.",
    ),
];
const FILES: [(&str, &str); 2] = [
    ("~/.config/acp-wrap/profiles/NAME.toml", "Your own profiles, for use as --profile NAME."),
    ("~/.local/state/acp-wrap/sessions/", "Saved conversations, which an editor can load again."),
];

/// `examples` is the text that follows the top-level help of `command`.
pub fn run(command: clap::Command, examples: &str) -> Result<ExitCode> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let (page, mut out) = (Man::new(command.clone()), io::stdout().lock());
    page.render_title(&mut out)?;
    page.render_name_section(&mut out)?;
    page.render_synopsis_section(&mut out)?;
    page.render_description_section(&mut out)?;
    page.render_options_section(&mut out)?;
    let mut roff = Roff::new();
    // `nf` keeps the lines as they are, until `fi`.
    roff.control("SH", ["EXAMPLES"]).control("nf", []);
    roff.text([roman(examples.trim_prefix("Examples:\n"))]).control("fi", []);
    roff.control("SH", ["COMMANDS"]);
    for command in command.get_subcommands_mut() {
        roff.control("SS", [command.get_name()]).control("nf", []);
        roff.text([roman(command.render_help().to_string())]).control("fi", []);
    }
    for (title, entries) in [("ENVIRONMENT", &ENVIRONMENT_VARIABLES[..]), ("FILES", &FILES)] {
        roff.control("SH", [title]);
        for (name, text) in entries {
            roff.control("TP", []).text([bold(*name)]).text([roman(*text)]);
        }
    }
    roff.to_writer(&mut out)?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}
