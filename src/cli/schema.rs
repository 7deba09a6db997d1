//! `acp-wrap schema`: prints the JSON Schema of a profile file.

use std::process::ExitCode;

use anyhow::Result;

use super::output::print_success;
use crate::profile::ProfileFile;

pub const HELP: &str = "\
A TOML editor can use the schema to complete and check a profile as you write it.

Example:
  acp-wrap schema > profile.schema.json";

pub fn run() -> Result<ExitCode> {
    let generator = schemars::generate::SchemaSettings::draft07().into_generator();
    print_success(&format!("{:#}", generator.into_root_schema_for::<ProfileFile>().to_value()))
}
