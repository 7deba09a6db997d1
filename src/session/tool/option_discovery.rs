//! Discovers the values of a config option, by running the tool with the profile's
//! `model.list.args` or `mode.list.args`.

use std::collections::BTreeMap;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::os::spawn_command;
use crate::profile::ListConfig;

/// A command that takes longer is killed, and yields no values.
const LIST_TIMEOUT: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const MAX_OUTPUT_BYTES: u64 = 1024 * 1024;

/// Returns the ids of the values. The command runs in `directory`, where no workspace's settings
/// apply.
///
/// The profile's regex captures each id as `id`. A group with another name counts only if
/// `settings` has a value of that name, so a profile can list only the models whose API key is set.
pub fn list_values(
    config: &ListConfig,
    program: &Path,
    directory: &Path,
    settings: &BTreeMap<String, String>,
) -> Vec<String> {
    let output = run_with_timeout(Command::new(program).args(&config.args).current_dir(directory));
    let is_usable =
        |name: &str| name == "id" || settings.get(name).is_some_and(|value| !value.is_empty());
    let output = String::from_utf8_lossy(output.as_deref().unwrap_or_default());
    let captures = output.lines().flat_map(|line| config.pattern.named_captures(line));
    captures.filter(|(name, _)| is_usable(name)).map(|(_, id)| id).collect()
}

/// Blocks the calling thread. `tokio::process` cannot go through [`spawn`], which holds the spawn
/// lock and sets the process group.
fn run_with_timeout(command: &mut Command) -> Option<Vec<u8>> {
    let mut output_file = tempfile::tempfile().ok()?;
    command.stdin(Stdio::null()).stdout(output_file.try_clone().ok()?).stderr(Stdio::null());
    let (mut child, start_time) = (spawn_command(command).ok()?, Instant::now());
    while child.try_wait().ok()?.is_none() && start_time.elapsed() < LIST_TIMEOUT {
        std::thread::sleep(POLL_INTERVAL);
    }
    let _ = child.kill();
    let mut output = Vec::new();
    output_file
        .rewind()
        .and_then(|()| output_file.take(MAX_OUTPUT_BYTES).read_to_end(&mut output))
        .ok()?;
    child.wait().ok()?.success().then_some(output)
}
