//! Stores file contents, so that they can be shown after the files have changed. The copies are in
//! an unnamed temporary file, which uses no memory and is removed when the process exits.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::file_state::{FileContent, UNKNOWN_CONTENT, UndiffableContent};
use super::git;
use super::git::GitBlob;

/// The location of a file's stored content.
#[derive(Clone)]
pub enum ContentRef {
    Copy {
        offset: u64,
        length: usize,
    },
    GitBlob(Box<GitBlob>),
    /// The content cannot be diffed, so only the reason and an optional hash are stored.
    Undiffable(Box<UndiffableContent>),
}

impl ContentRef {
    pub fn unknown() -> Self {
        Self::Undiffable(Box::new(UNKNOWN_CONTENT))
    }
}

#[derive(Default)]
pub struct ContentStore {
    file: Option<File>,
    pub byte_count: u64,
}

impl ContentStore {
    pub fn store(&mut self, content: &FileContent) -> ContentRef {
        match content {
            FileContent::Absent => ContentRef::unknown(),
            FileContent::Text(text) => {
                self.append_text(text).unwrap_or_else(|_| ContentRef::unknown())
            }
            FileContent::Undiffable(undiffable) => ContentRef::Undiffable(Box::new(*undiffable)),
        }
    }

    fn append_text(&mut self, text: &str) -> io::Result<ContentRef> {
        let file = match &mut self.file {
            Some(file) => file,
            empty_slot => empty_slot.insert(tempfile::tempfile()?),
        };
        let offset = file.seek(SeekFrom::Start(self.byte_count))?;
        file.write_all(text.as_bytes())?;
        self.byte_count += text.len() as u64;
        Ok(ContentRef::Copy { offset, length: text.len() })
    }

    fn read_text(&self, offset: u64, length: usize) -> Option<FileContent> {
        let mut file = self.file.as_ref()?;
        let mut text = String::with_capacity(length);
        file.seek(SeekFrom::Start(offset)).ok()?;
        file.take(length as u64).read_to_string(&mut text).ok()?;
        Some(FileContent::Text(text))
    }

    /// Loads the content of each of `references`, with one git process per repository.
    pub fn load(&self, references: &[&ContentRef]) -> Vec<FileContent> {
        let mut contents = vec![FileContent::Undiffable(UNKNOWN_CONTENT); references.len()];
        let mut blobs_by_repository: HashMap<&Path, (Vec<usize>, Vec<&GitBlob>)> = HashMap::new();
        for (index, reference) in references.iter().enumerate() {
            match reference {
                ContentRef::Copy { offset, length } => {
                    contents[index] = self
                        .read_text(*offset, *length)
                        .unwrap_or(FileContent::Undiffable(UNKNOWN_CONTENT))
                }
                ContentRef::Undiffable(undiffable) => {
                    contents[index] = FileContent::Undiffable(**undiffable)
                }
                ContentRef::GitBlob(blob) => {
                    let (indices, blobs) =
                        blobs_by_repository.entry(&blob.git_directory).or_default();
                    indices.push(index);
                    blobs.push(blob);
                }
            }
        }
        for (git_directory, (indices, blobs)) in blobs_by_repository {
            for (index, bytes) in
                indices.into_iter().zip(git::read_worktree_contents(git_directory, &blobs))
            {
                if let Some(bytes) = bytes {
                    contents[index] = FileContent::from_bytes(bytes);
                }
            }
        }
        contents
    }
}
