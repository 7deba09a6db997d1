//! Writes a recording.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::entry::{ByteStream, EncodedInput, encode_input, format_entry};
use super::header::RecordingOrigin;
use super::redaction::Redactor;
use crate::emulator::StreamDecoder;
use crate::engine::Input;
use crate::os::create_private_file;

pub struct Recorder {
    /// The canonical path of the file.
    pub path: PathBuf,
    file: EntryFile,
    redactor: Redactor,
    /// The terminal driver does not convert LF to CRLF, but a player needs the CRs.
    adds_carriage_returns: bool,
    terminal: StreamState,
    log: StreamState,
    stdout: StreamState,
}

#[derive(Default)]
struct StreamState {
    decoder: StreamDecoder,
    /// The last entries, while they end in what could be the start of a secret.
    recent_entries: VecDeque<WrittenEntry>,
}

struct WrittenEntry {
    time: Duration,
    data: String,
    /// The position of the entry's line in the file.
    byte_offset: u64,
    /// The length of that line, without its line feed.
    byte_count: usize,
}

struct EntryFile {
    file: File,
    byte_count: u64,
}

impl EntryFile {
    fn append_entry(&mut self, time: Duration, code: &str, data: String) -> Result<WrittenEntry> {
        let line = format_entry(time, code, &data)? + "\n";
        self.file.write_all(line.as_bytes())?;
        let byte_offset = self.byte_count;
        self.byte_count += line.len() as u64;
        Ok(WrittenEntry { time, data, byte_offset, byte_count: line.len() - 1 })
    }

    /// Rewrites the line of `entry` in place. It always fits, because a mask never takes more bytes
    /// than its text, and JSON allows the spaces that pad the rest.
    fn overwrite_entry(&mut self, entry: &WrittenEntry, code: &str) -> Result<()> {
        let line = format_entry(entry.time, code, &entry.data)?;
        let padding = " ".repeat(entry.byte_count.saturating_sub(line.len()));
        self.file.seek(SeekFrom::Start(entry.byte_offset))?;
        self.file.write_all((line + &padding).as_bytes())?;
        self.file.seek(SeekFrom::End(0))?;
        Ok(())
    }
}

impl Recorder {
    pub fn create(path: &Path, origin: &RecordingOrigin) -> Result<Self> {
        let mut file = path
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| create_private_file(path))
            .with_context(|| format!("cannot create the recording {}", path.display()))?;
        let header = origin.format_header(path)?;
        file.write_all(header.as_bytes())?;
        Ok(Self {
            path: path.canonicalize()?,
            file: EntryFile { file, byte_count: header.len() as u64 },
            redactor: Redactor::from_environment(),
            adds_carriage_returns: origin.has_bare_line_feeds,
            terminal: StreamState::default(),
            log: StreamState::default(),
            stdout: StreamState::default(),
        })
    }

    /// Adds `secrets` to the values that are masked.
    pub fn add_secrets(&mut self, secrets: Vec<String>) {
        self.redactor.add_secrets(secrets);
    }

    pub fn write_input(&mut self, now: Duration, input: &Input) -> Result<()> {
        match encode_input(input)? {
            EncodedInput::Chunk(stream, bytes) => {
                let mut bytes = Cow::Borrowed(bytes);
                if stream == ByteStream::Terminal && self.adds_carriage_returns {
                    let lines = Vec::from_iter(bytes.split(|&byte| byte == b'\n'));
                    bytes = Cow::Owned(lines.join(&b"\r\n"[..]));
                }
                self.write_chunk(now, stream, &bytes)
            }
            EncodedInput::Complete { code, data } => {
                self.file.append_entry(now, code, self.redactor.mask_secrets(data)).map(drop)
            }
        }
    }

    /// Writes a chunk at once, so that a crash loses nothing. If it completes a secret that began
    /// in earlier chunks, those are overwritten with the mask.
    fn write_chunk(&mut self, now: Duration, stream: ByteStream, bytes: &[u8]) -> Result<()> {
        let StreamState { decoder, recent_entries } = match stream {
            ByteStream::Terminal => &mut self.terminal,
            ByteStream::Log => &mut self.log,
            ByteStream::Stdout => &mut self.stdout,
        };
        let mut text = String::from_iter(recent_entries.iter().map(|entry| entry.data.as_str()));
        text.push_str(decoder.decode(bytes));
        let masked_text = self.redactor.mask_secrets(text);
        let mut remaining_chars = masked_text.chars();
        for entry in recent_entries.iter_mut() {
            let data: String = remaining_chars.by_ref().take(entry.data.chars().count()).collect();
            if data != entry.data {
                entry.data = data;
                self.file.overwrite_entry(entry, stream.code())?;
            }
        }
        let data = remaining_chars.as_str().to_owned();
        recent_entries.push_back(self.file.append_entry(now, stream.code(), data)?);
        // Retain only the entries in which a secret may have begun.
        let mut prefix_byte_count = self.redactor.measure_secret_prefix(&masked_text);
        let overlaps_prefix = |entry: &&WrittenEntry| {
            let overlaps = prefix_byte_count > 0;
            prefix_byte_count = prefix_byte_count.saturating_sub(entry.data.len());
            overlaps
        };
        let retained_count = recent_entries.iter().rev().take_while(overlaps_prefix).count();
        recent_entries.drain(..recent_entries.len() - retained_count);
        Ok(())
    }
}
