//! `acp-wrap list`: the shipped profiles and the user's own, which `--profile NAME` can find.

use std::process::ExitCode;

use anyhow::Result;

use super::output::print_line;
use crate::profile::{Profile, ProfileSource, get_user_profile_directory};
use crate::session::find_program;

pub fn run() -> Result<ExitCode> {
    let cwd = std::env::current_dir()?;
    let mut rows = vec![["PROFILE".to_owned(), "SOURCE".to_owned(), "TOOL".to_owned()]];
    for (name, sources) in ProfileSource::list_all() {
        let source = match (sources[0].path(), sources.len()) {
            (None, _) => "shipped".to_owned(),
            (Some(path), 1) => path.display().to_string(),
            (Some(path), _) => format!("{} (overrides shipped)", path.display()),
        };
        let tool = match Profile::read(sources[0].clone(), None)
            .map(|profile| find_program(&profile, &cwd))
        {
            Ok(Ok(path)) => path.display().to_string(),
            Ok(Err(_)) => "not installed".to_owned(),
            Err(_) => format!("the profile has a fault: see `acp-wrap check --profile {name}`"),
        };
        rows.push([name, source, tool]);
    }
    let [name_width, source_width] =
        [0, 1].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    for [name, source, tool] in &rows {
        print_line(&format!("{name:name_width$}  {source:source_width$}  {tool}"))?;
    }
    if let Some(directory) = get_user_profile_directory() {
        eprintln!("\nYour own profiles go in {}", directory.display());
    }
    Ok(ExitCode::SUCCESS)
}
