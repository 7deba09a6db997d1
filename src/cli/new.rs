//! `acp-wrap new`: a recorded chat with a program that has no profile, and a profile generated from
//! it.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::output::print_success;
use super::profile_generator::generate_profile;
use super::record::RecordArgs;
use super::replay::{EVENTS_FILE_NAME, RECORDING_FILE_NAME, write_events};
use super::tool_args::{ToolArgs, make_file_arg_absolute, make_program_absolute};
use crate::profile::{Profile, get_user_profile_directory};
use crate::recording::{Recording, RecordingOrigin, replace_origin};

pub const HELP: &str = "\
This starts a chat with the program. Use it as you normally would, make it ask each of its
questions, and press Ctrl-D. You get NAME.toml, and a recording of the chat in fixtures/NAME/first
that `acp-wrap replay --check fixtures` runs as a test.

Example:
  acp-wrap new ops -- opsctl shell";

#[derive(clap::Args)]
pub struct NewArgs {
    /// A name for the profile. It is written to NAME.toml in this directory
    name: String,
    /// Have editors show the program's output in a code block, and not as Markdown
    #[arg(long)]
    plain: bool,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

impl NewArgs {
    pub fn run(self) -> Result<ExitCode> {
        let name = self.name.trim_suffix(".toml");
        let is_allowed = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        ensure!(
            name.starts_with(char::is_alphanumeric) && name.chars().all(is_allowed),
            "`{name}` can't be the name of a profile. Use letters, digits and dashes."
        );
        let profile_file = format!("{name}.toml");
        let fixture_directory = PathBuf::from_iter(["fixtures", name, "first"]);
        let recording_path = fixture_directory.join(RECORDING_FILE_NAME);
        for path in
            [Path::new(&profile_file), &recording_path, &fixture_directory.join(EVENTS_FILE_NAME)]
        {
            ensure!(
                !path.exists(),
                "{} exists already. Remove it, or choose another name.",
                path.display()
            );
        }
        let mut command: Vec<_> =
            self.command.iter().map(|arg| make_file_arg_absolute(arg)).collect();
        command[0] = make_program_absolute(&self.command[0]);
        let tool = ToolArgs {
            profile: Vec::new(),
            plain: self.plain,
            no_diffs: true,
            approvals: Default::default(),
            args: command.clone(),
        };
        eprintln!(
            "Use the program as you would in an editor. Make it ask its questions, and press Ctrl-C in a slow \
             command. Ctrl-D ends this, and writes {profile_file}."
        );
        // The chat's exit code is ignored: a failed turn or a Ctrl-C is useful input for the
        // profile too.
        let _ = RecordArgs { file: recording_path.clone(), tool }.run()?;

        // If no profile can be written, the recording is removed, or it would block the next
        // attempt.
        let text = generate_profile(name, &command, Recording::open(&recording_path, None)?)
            .inspect_err(|_| {
                let _ = fs::remove_file(&recording_path);
                for directory in fixture_directory.ancestors() {
                    // This removes only an empty directory.
                    let _ = fs::remove_dir(directory);
                }
            })?;
        File::create_new(&profile_file)?.write_all(text.as_bytes())?;
        let profile = Profile::load(&profile_file, None)?;
        replace_origin(&recording_path, &RecordingOrigin::new(&profile_file, &profile, false))?;
        fs::write(
            fixture_directory.join(EVENTS_FILE_NAME),
            write_events(&recording_path, None, Vec::new())?,
        )?;
        let directory = get_user_profile_directory().unwrap_or_default();
        print_success(&format!(
            "\nWrote {profile_file}, and saved this chat as its first test in {}.\n  \
             Try it:          acp-wrap chat --profile {profile_file}\n  \
             Test it:         acp-wrap replay --check fixtures\n  \
             Use it:          acp-wrap setup zed --profile {profile_file}\n  \
             Give it a name:  copy it to {}",
            fixture_directory.display(),
            directory.display()
        ))
    }
}
