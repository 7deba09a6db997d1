//! Follows a file that a tool appends to, as `tail -f` does.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use encoding_rs::Encoding;

use crate::emulator::StreamDecoder;

pub struct FileTail {
    path: PathBuf,
    file: Option<File>,
}

impl FileTail {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None }
    }

    /// Seeks to the current end of the file.
    pub fn seek_to_end(&mut self) {
        self.file = File::open(&self.path).ok();
        if let Some(file) = &mut self.file {
            let _ = file.seek(SeekFrom::End(0));
        }
    }

    /// The bytes appended since the last call. Empty while the file does not exist.
    pub fn read_new_bytes(&mut self) -> Vec<u8> {
        if self.file.is_none() {
            self.file = File::open(&self.path).ok();
        }
        let mut new_bytes = Vec::new();
        if let Some(file) = &mut self.file {
            let _ = file.take(u64::MAX).read_to_end(&mut new_bytes);
        }
        new_bytes
    }
}

/// Follows a text file in the tool's encoding.
pub struct LogTail {
    tail: FileTail,
    decoder: StreamDecoder,
}

impl LogTail {
    pub fn new(path: PathBuf, encoding: &'static Encoding) -> Self {
        Self { tail: FileTail::new(path), decoder: StreamDecoder::new(encoding) }
    }

    pub fn set_encoding(&mut self, encoding: &'static Encoding) {
        self.decoder = StreamDecoder::new(encoding);
    }

    pub fn seek_to_end(&mut self) {
        self.tail.seek_to_end();
    }

    pub fn read_new_text(&mut self) -> String {
        self.decoder.decode(&self.tail.read_new_bytes()).to_owned()
    }
}
