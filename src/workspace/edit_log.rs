//! Records the reported edits of a turn, each with the versions of its file that were observed
//! before and after it.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::file_state::{FileContent, FileMetadata, FileVersion};
use super::undo::{EditRecord, FileText};
use crate::types::{EditContent, ReportedEdit};

/// The limit on the text that is stored per turn. A file that is edited beyond it cannot be
/// reverted.
const MAX_TEXT_BYTES: usize = 256 * 1024 * 1024;
/// The version at the tool's last read of a file, and the version at the start of its edit call.
const MAX_OBSERVATION_COUNT: usize = 2;

/// The state of a file at one point before an edit.
struct FileObservation {
    text: FileText,
    metadata: Option<FileMetadata>,
    /// The edit call had started, so the edit's content includes no later change to the file.
    is_at_call_start: bool,
}

/// The change tracker's data on a file that the tool has edited.
pub struct EditedFile {
    /// The last version that was shown to the user.
    pub previous: FileVersion,
    pub current: FileVersion,
    /// The other hard links to the file at the start of the turn.
    pub hard_links: Vec<PathBuf>,
    /// The ancestors that did not exist at the start of the turn, innermost first.
    pub new_directories: Vec<PathBuf>,
}

/// All edits of one file.
#[derive(Default)]
pub struct FileHistory {
    pub records: Vec<EditRecord>,
    /// For each of `records`, the text at the start of its tool call, if that was observed.
    call_start_texts: Vec<Option<FileText>>,
    /// The metadata before the first edit, and after the last.
    pub first_metadata: Option<FileMetadata>,
    pub last_metadata: Option<FileMetadata>,
    pub hard_links: Vec<PathBuf>,
    pub new_directories: Vec<PathBuf>,
    /// The reason why the file cannot be reverted, regardless of its text.
    pub revert_error: Option<&'static str>,
}

#[derive(Default)]
pub struct EditLog {
    observations: HashMap<PathBuf, Vec<FileObservation>>,
    pub files: BTreeMap<PathBuf, FileHistory>,
    /// Edit contents that arrived before the report of the edit itself.
    early_reports: HashMap<PathBuf, Vec<ReportedEdit>>,
    text_bytes: usize,
}

fn get_text(content: &FileContent) -> Result<FileText, &'static str> {
    match content {
        FileContent::Absent => Ok(None),
        FileContent::Text(text) => Ok(Some(text.as_str().into())),
        FileContent::Undiffable(undiffable) => Err(undiffable.reason),
    }
}

/// Whether the file at `path` contains the edit that the tool has attempted.
pub fn is_edit_applied(
    path: &Path,
    content: Option<EditContent>,
    call_start_version: Option<&FileVersion>,
) -> bool {
    let Ok(later_text) = get_text(&FileContent::read(path)) else { return false };
    let earlier_texts =
        Vec::from_iter(call_start_version.and_then(|version| get_text(&version.content).ok()));
    let record = EditRecord { content, earlier_texts, later_text };
    record.find_predecessor(&record.later_text).is_some_and(|text| text != record.later_text)
}

impl FileHistory {
    /// `text` without the tool's edits. `None` if one of them cannot be undone.
    pub fn undo_all(&self, text: &FileText) -> Option<FileText> {
        self.records.iter().try_rfold(text.clone(), |text, record| record.undo(&text))
    }

    /// Undoes the edits that `text` contains. A commit or the index may contain only some.
    pub fn undo_applied(&self, text: &FileText) -> FileText {
        self.records.iter().rfold(text.clone(), |text, record| record.undo(&text).unwrap_or(text))
    }

    /// Whether the content proves that undoing the edits removes nothing else. False if the tool
    /// has reported only the path, or has overwritten a text that was not observed.
    pub fn is_verified(&self) -> bool {
        let is_verified =
            |(record, call_start_text): (&EditRecord, &Option<FileText>)| match &record.content {
                None => false,
                Some(EditContent::Write(written)) => {
                    let predecessor = record.find_predecessor(&Some(written.as_str().into()));
                    predecessor.is_some_and(|text| text.is_none() || Some(text) == *call_start_text)
                }
                Some(EditContent::Replace(_) | EditContent::Delete(_)) => true,
            };
        self.records.iter().zip(&self.call_start_texts).all(is_verified)
    }
}

impl EditLog {
    pub fn record_observation(
        &mut self,
        path: PathBuf,
        version: &FileVersion,
        is_at_call_start: bool,
    ) {
        let Ok(text) = get_text(&version.content) else { return };
        if !self.reserve_bytes(&text) {
            return;
        }
        let observations = self.observations.entry(path).or_default();
        observations
            .insert(0, FileObservation { text, metadata: version.metadata, is_at_call_start });
        observations.dedup_by(|older, newer| older.text == newer.text);
        observations.truncate(MAX_OBSERVATION_COUNT);
    }

    fn reserve_bytes(&mut self, text: &FileText) -> bool {
        self.text_bytes += text.as_deref().map_or(0, str::len);
        self.text_bytes <= MAX_TEXT_BYTES
    }

    /// Records an edit. Returns the text that it was applied to, if that can be determined.
    pub fn record_edit(
        &mut self,
        path: &Path,
        content: Option<EditContent>,
        file: EditedFile,
    ) -> Option<FileText> {
        let observations = self.observations.remove(path).unwrap_or_default();
        let later_text = get_text(&file.current.content);
        let is_within_limit = self.reserve_bytes(later_text.as_ref().unwrap_or(&None));
        let history = self.files.entry(path.to_owned()).or_insert_with(|| FileHistory {
            first_metadata: file
                .previous
                .metadata
                .or(observations.iter().rev().find_map(|observation| observation.metadata)),
            hard_links: file.hard_links,
            new_directories: file.new_directories,
            ..FileHistory::default()
        });
        history.last_metadata = file.current.metadata;
        let later_text = later_text.and_then(|text| {
            is_within_limit.then_some(text).ok_or("this turn has edited too much text")
        });
        let later_text =
            later_text.inspect_err(|reason| history.revert_error = Some(reason)).ok()?;

        let call_start_observation =
            observations.iter().find(|observation| observation.is_at_call_start);
        history
            .call_start_texts
            .push(call_start_observation.map(|observation| observation.text.clone()));
        let previous_text = get_text(&file.previous.content).ok();
        // If the snapshot has no text, a version that was read after the write began must not count
        // as the last version before the edit.
        let observed_texts = observations.into_iter().map(|observation| observation.text);
        let is_usable = |text: &FileText| {
            previous_text.is_some() || *text != later_text && text.as_deref() != Some("")
        };
        // Two edits can both complete before the file is read for the first.
        let predicted_text = history.records.last().and_then(EditRecord::predict_result);
        let mut earlier_texts = Vec::from_iter(
            observed_texts.filter(is_usable).chain(previous_text.clone()).chain(predicted_text),
        );
        earlier_texts.dedup();
        let record = history.records.push_mut(EditRecord { content, earlier_texts, later_text });
        record.find_predecessor(&record.later_text)
    }

    pub fn take_early_report(&mut self, path: &Path) -> Option<ReportedEdit> {
        let reports = self.early_reports.get_mut(path).filter(|reports| !reports.is_empty())?;
        Some(reports.remove(0))
    }

    /// Attaches the content of `reported` to the first edit of `path` that has none. If there is no
    /// such edit yet, stores it for the next edit and returns false.
    pub fn add_report(&mut self, path: &Path, reported: &ReportedEdit) -> bool {
        let mut records =
            self.files.get_mut(path).into_iter().flat_map(|history| &mut history.records);
        match records.find(|record| record.content.is_none()) {
            Some(record) => record.content = Some(reported.content.clone()),
            None => {
                self.early_reports.entry(path.to_owned()).or_default().push(reported.clone());
                return false;
            }
        }
        true
    }

    /// Records a move: the last edit of `source` becomes a deletion, and the last edit of
    /// `destination` becomes a write of the moved text.
    pub fn record_move(&mut self, source: &Path, destination: &Path) {
        let get_record = |path| self.files.get(path)?.records.last();
        let contents = get_record(source).zip(get_record(destination)).and_then(
            |(source_record, destination_record)| {
                let old = source_record.find_predecessor(&destination_record.later_text)??;
                Some([
                    EditContent::Delete(old.to_string()),
                    EditContent::Write(destination_record.later_text.as_deref()?.into()),
                ])
            },
        );
        for (index, path) in [source, destination].into_iter().enumerate() {
            let Some(history) = self.files.get_mut(path) else { continue };
            match (&contents, history.records.last_mut()) {
                (Some(contents), Some(record)) => record.content = Some(contents[index].clone()),
                _ => {
                    history.revert_error =
                        Some("it was moved, and something else has changed it too")
                }
            }
        }
    }
}
