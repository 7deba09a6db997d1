//! Decides when the user must trust the workspace's settings before the tool starts or continues,
//! and holds that request. Scans run on a blocking thread.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::event_queue::EventQueue;
use crate::permissions::trust::{TrustChecker, UntrustedConfig, format_file_names};
use crate::profile::Profile;
use crate::session::event::{TranscriptUpdate, UserRequest, UserRequestKind};
use crate::session::runtime::{lock_mutex, run_blocking};
use crate::types::{ApprovalScope, PermissionDetails, ToolCallId, ToolKind};

/// The number of paths that are checked after a tool call. The settings files and their scripts
/// come first, and the others are checked before the next message.
const MAX_MID_TURN_PATH_COUNT: usize = 5000;
/// Up to this many `stat` calls run on the event loop, so that a usual turn has no thread switch.
const MAX_INLINE_PATH_COUNT: usize = 512;

pub struct TrustRequest {
    call: ToolCallId,
    configs: Vec<UntrustedConfig>,
    /// The tool is paused in mid-turn. Otherwise it has not been started.
    is_tool_paused: bool,
}

impl TrustRequest {
    pub fn list_file_names(&self) -> String {
        format_file_names(&self.configs)
    }
}

pub struct TrustGate {
    profile: Arc<Profile>,
    /// Shared only with a blocking job that the session awaits, so it is never contended.
    checker: Arc<Mutex<TrustChecker>>,
    request: Option<TrustRequest>,
}

impl TrustGate {
    /// Blocks for the first scan. Also returns whether the tool may start without a request.
    pub fn scan(profile: Arc<Profile>, cwd: &Path, args: &[String]) -> (Self, bool) {
        let mut checker = TrustChecker::new(profile.clone(), cwd, args);
        let is_trusted = checker.find_unapproved_configs().is_empty();
        checker.mark_loaded();
        (Self { profile, checker: Arc::new(Mutex::new(checker)), request: None }, is_trusted)
    }

    /// A tool with the JSON driver may read its settings again while it runs.
    fn reloads_settings(&self) -> bool {
        self.profile.driver.is_json()
    }

    pub fn is_tool_paused(&self) -> bool {
        self.request.as_ref().is_some_and(|request| request.is_tool_paused)
    }

    /// The files that the workspace's settings may execute.
    pub fn list_dependencies(&self) -> Vec<PathBuf> {
        lock_mutex(&self.checker).dependencies().cloned().collect()
    }

    /// Whether the running tool's settings, or a script that they name, have changed since its
    /// start.
    pub async fn has_outdated_tool(&self) -> bool {
        if self.reloads_settings() {
            self.rescan_if_outdated(usize::MAX).await;
            return lock_mutex(&self.checker).has_changed_settings();
        }
        let has_dependencies = lock_mutex(&self.checker).dependencies().next().is_some();
        has_dependencies && self.run_job(|checker| checker.has_changed_dependencies()).await
    }

    /// Returns the settings that need approval before a prompt starts the tool.
    pub async fn find_unapproved_before_start(&self) -> Vec<UntrustedConfig> {
        if self.reloads_settings() {
            self.rescan_if_outdated(usize::MAX).await;
        } else if !self.profile.trust.is_empty() {
            self.run_job(TrustChecker::rescan).await;
        }
        lock_mutex(&self.checker).find_unapproved_configs()
    }

    /// Returns the unapproved settings that the running tool could load. A command or an edit may
    /// have added some, or changed the script of a hook.
    pub async fn find_unapproved_while_running(&self) -> Vec<UntrustedConfig> {
        let is_check_due = self.reloads_settings() && self.request.is_none();
        if is_check_due && self.rescan_if_outdated(MAX_MID_TURN_PATH_COUNT).await {
            lock_mutex(&self.checker).find_unapproved_configs()
        } else {
            Vec::new()
        }
    }

    /// Returns whether the current settings are approved. If so, they count as loaded.
    pub async fn authorize_restart(&self) -> bool {
        self.rescan_if_outdated(usize::MAX).await;
        let mut checker = lock_mutex(&self.checker);
        let is_trusted = checker.find_unapproved_configs().is_empty();
        if is_trusted {
            checker.mark_loaded();
        }
        is_trusted
    }

    /// Scans again if one of the first `max_path_count` paths has changed, and returns whether it
    /// did.
    async fn rescan_if_outdated(&self, max_path_count: usize) -> bool {
        let path_count = lock_mutex(&self.checker).scanned_path_count().min(max_path_count);
        let is_outdated = if path_count <= MAX_INLINE_PATH_COUNT {
            lock_mutex(&self.checker).is_scan_outdated(max_path_count)
        } else {
            self.run_job(move |checker| checker.is_scan_outdated(max_path_count)).await
        };
        if is_outdated {
            self.run_job(TrustChecker::rescan).await;
        }
        is_outdated
    }

    async fn run_job<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut TrustChecker) -> T + Send + 'static,
    ) -> T {
        let checker = self.checker.clone();
        run_blocking(move || job(&mut lock_mutex(&checker))).await
    }

    /// Asks the user to approve `configs`, in the synthetic tool call `call`.
    pub fn open_request(
        &mut self,
        call: ToolCallId,
        configs: Vec<UntrustedConfig>,
        is_tool_paused: bool,
        events: &mut EventQueue,
    ) {
        let (tool_name, file_names) = (&self.profile.name, format_file_names(&configs));
        let action = if is_tool_paused {
            format!("Let {tool_name} go on with this directory's changed")
        } else {
            format!("Start {tool_name} with this directory's")
        };
        let title =
            format!("{action} {file_names}, which can run commands or send your keys elsewhere");
        let path = configs.first().map(|config| config.path.clone());
        events.push(TranscriptUpdate::ToolCall { call, title, kind: ToolKind::Other, path });

        let format_config = |config: &UntrustedConfig| {
            format!("{}:\n{}\n\n", config.path.display(), config.display_text)
        };
        let text = configs.iter().map(format_config).collect::<String>()
            + "Your approval lasts until one of these changes, or you run `acp-wrap trust --withdraw`.";
        let details = Box::new(PermissionDetails {
            scope: ApprovalScope::UntilChanged,
            ..PermissionDetails::default()
        });
        events.push(UserRequest { call, kind: UserRequestKind::Permission { text, details } });
        self.request = Some(TrustRequest { call, configs, is_tool_paused });
    }

    /// Finishes and returns the open request, if `call` is `None` or is the request's id.
    pub fn close_request(
        &mut self,
        call: Option<ToolCallId>,
        is_approved: bool,
        events: &mut EventQueue,
    ) -> Option<TrustRequest> {
        let request =
            self.request.take_if(|request| call.is_none_or(|call| call == request.call))?;
        if is_approved {
            events.push(TranscriptUpdate::ToolCallStarted { call: request.call, title: None });
        }
        events.push(TranscriptUpdate::finish_call(request.call, is_approved));
        if is_approved {
            for config in &request.configs {
                events.extend(lock_mutex(&self.checker).save_approval(config));
            }
        }
        Some(request)
    }
}
