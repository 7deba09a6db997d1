//! Appends to and reads the file of one session.

use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::chunk_store::ChunkIndex;
use super::stored_record::{
    FORMAT_VERSION, SessionHeader, StoredEvent, StoredRecord, VersionField,
};
use crate::os::{create_private_directories, create_private_file};
use crate::types::FileChange;

/// The limit on buffered records while the file cannot be written.
const MAX_BUFFERED_BYTES: usize = 4 * 1024 * 1024;

/// Another [`SessionLog`] holds the lock on the session's file.
#[derive(Debug, thiserror::Error)]
#[error("it is open in another process or connection. Close it there first.")]
pub struct SessionLockedError;

/// The writer of a session's file. Records that cannot be written, as on a full disk, are buffered
/// and retried with the next record.
pub struct SessionLog {
    path: PathBuf,
    /// Locked until it is closed. The OS releases the lock if the process is killed.
    file: Option<File>,
    buffer: Vec<u8>,
    /// The number of records that were discarded because `buffer` was full.
    pub dropped_record_count: usize,
    pub chunk_index: ChunkIndex,
}

impl SessionLog {
    /// The file is created when the first record is written.
    pub fn new(path: PathBuf, header: &SessionHeader) -> Result<Self> {
        let buffer = (serde_json::to_string(header)? + "\n").into_bytes();
        Ok(Self::from_parts(path, None, buffer))
    }

    /// Opens an existing file for appending. Fails with [`SessionLockedError`] if it is in use.
    pub fn open(path: PathBuf) -> Result<Self> {
        let mut file = lock_file(File::options().read(true).append(true).open(&path)?)?;
        let mut last_byte = *b"\n";
        if file.seek(SeekFrom::End(-1)).is_ok() {
            file.read_exact(&mut last_byte)?;
        }
        // Terminates a truncated last line, which would otherwise corrupt the next record.
        let buffer = if last_byte == *b"\n" { Vec::new() } else { b"\n".to_vec() };
        Ok(Self::from_parts(path, Some(file), buffer))
    }

    fn from_parts(path: PathBuf, file: Option<File>, buffer: Vec<u8>) -> Self {
        Self { path, file, buffer, dropped_record_count: 0, chunk_index: ChunkIndex::default() }
    }

    /// Writes `record` immediately, so that it survives a kill of the process.
    pub fn append_record(&mut self, record: &StoredRecord) -> Result<()> {
        if self.buffer.len() >= MAX_BUFFERED_BYTES {
            self.flush().inspect_err(|_| self.dropped_record_count += 1)?;
        }
        let mut line = match record {
            StoredRecord::Event(StoredEvent::FileEdited { call, path, change: Some(change) })
                if let FileChange::Text { old, new } = &**change =>
            {
                let diff =
                    self.chunk_index.encode_diff(*call, path, old.as_deref(), new.as_deref());
                serde_json::to_vec(&StoredRecord::Diff(diff))?
            }
            _ => serde_json::to_vec(record)?,
        };
        line.push(b'\n');
        if self.buffer.is_empty() {
            self.buffer = line;
        } else {
            self.buffer.append(&mut line);
        }
        self.flush()
    }

    fn flush(&mut self) -> Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(create_file(&self.path)?),
        };
        while !self.buffer.is_empty() {
            let byte_count = file.write(&self.buffer)?;
            ensure!(byte_count > 0, "the file takes no more");
            self.buffer.drain(..byte_count);
        }
        self.buffer = Vec::new();
        Ok(())
    }
}

impl Drop for SessionLog {
    fn drop(&mut self) {
        let _ = self.flush();
    }
}

fn lock_file(file: File) -> Result<File> {
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(SessionLockedError.into()),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

fn create_file(path: &Path) -> Result<File> {
    let directory_result = path.parent().map_or(Ok(()), create_private_directories);
    let file = directory_result.and_then(|()| create_private_file(path));
    lock_file(file.with_context(|| format!("cannot create {}", path.display()))?)
}

/// Iterates over the records after the header, and skips each line that does not parse.
pub struct RecordReader {
    lines: std::io::Split<BufReader<File>>,
    pub damaged_record_count: usize,
}

impl RecordReader {
    pub fn open(file: File) -> Result<(SessionHeader, Self)> {
        let mut lines = BufReader::new(file).split(b'\n');
        let first_line = lines.next().context("it is empty")??;
        let VersionField { version } =
            serde_json::from_slice(&first_line).context("its header is damaged")?;
        ensure!(
            (1..=FORMAT_VERSION).contains(&version),
            "it has format {version}, and this acp-wrap reads formats up to {FORMAT_VERSION}. Upgrade acp-wrap."
        );
        let header = serde_json::from_slice(&first_line).context("its header is damaged")?;
        Ok((header, Self { lines, damaged_record_count: 0 }))
    }
}

impl Iterator for RecordReader {
    type Item = StoredRecord<'static>;

    fn next(&mut self) -> Option<Self::Item> {
        for line in self.lines.by_ref().map_while(Result::ok) {
            match serde_json::from_slice(&line) {
                Ok(record) => return Some(record),
                Err(_) => self.damaged_record_count += 1,
            }
        }
        None
    }
}
