//! Tests the session layer in process, without ACP, on a real bash.

#![cfg(unix)]

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use acp_wrap::profile::Profile;
use acp_wrap::session::{
    AgentConfig, ClientSupport, CommandError, HistoryItem, HistoryReader, PromptBlock,
    SessionEvent, SessionHandle, SessionLimitError, SessionManager, SessionParams, SessionRequest,
    SessionState, TranscriptUpdate, TurnEnd, Update, UserPrompt, UserRequest, UserRequestKind,
};
use acp_wrap::storage::{SessionKey, SessionLockedError, SessionStore};
use acp_wrap::types::{ApprovalPolicy, FileChange, TurnOutcome, UserAnswer, UserResponse};
use serde_json::json;
use tempfile::TempDir;
use tokio::sync::mpsc;

/// Only a failing test waits this long.
const TIMEOUT: Duration = Duration::from_secs(60);
/// Prints `started`, and then runs until the file `gate` exists.
const BLOCKING_COMMAND: &str =
    "echo start''ed; until [ -e gate ]; do sleep 0.02; done; echo fini''shed";
const CONFIRMATION_COMMAND: &str =
    "read -p 'Delete the cache? [y/n] ' reply; echo \"reply=$reply\"";

async fn with_timeout<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(TIMEOUT, future).await.expect("the wait exceeded TIMEOUT")
}

struct TestAgent {
    manager: SessionManager,
    config: Arc<AgentConfig>,
    workspace_directory: TempDir,
    _state_directory: TempDir,
}

impl TestAgent {
    fn new(max_session_count: usize) -> Self {
        // The supervisor is started from the current executable, which here is the test harness.
        acp_wrap::os::set_own_executable(env!("CARGO_BIN_EXE_acp-wrap").into());
        let state_directory = TempDir::new().unwrap();
        let config = AgentConfig {
            profile: Arc::new(Profile::load("bash", Some(false)).unwrap()),
            args: Vec::new(),
            tracks_changes: true,
            approval_policy: ApprovalPolicy::Ask,
            offers_login: false,
            store: SessionStore::with_state_directory(Some(state_directory.path().into()), "bash"),
            create_recorder: Box::new(|_| Ok(None)),
        };
        Self {
            manager: SessionManager::new(max_session_count),
            config: Arc::new(config),
            workspace_directory: TempDir::new().unwrap(),
            _state_directory: state_directory,
        }
    }

    fn get_path(&self, name: &str) -> PathBuf {
        self.workspace_directory.path().join(name)
    }

    fn create_params(&self, id: SessionKey) -> SessionParams {
        SessionParams {
            id,
            cwd: self.workspace_directory.path().into(),
            ..SessionParams::default()
        }
    }

    async fn create_session(&self) -> anyhow::Result<TestClient> {
        let id = SessionKey::new_v4();
        let session =
            self.manager.create_session(self.config.clone(), self.create_params(id)).await?;
        Ok(TestClient::attach(id, session.handle, ClientSupport::default()).await)
    }

    async fn resume_session(&self, id: SessionKey) -> anyhow::Result<TestClient> {
        let session =
            self.manager.resume_session(self.config.clone(), self.create_params(id)).await?;
        Ok(TestClient::attach(id, session.handle, ClientSupport::default()).await)
    }

    /// Lets `BLOCKING_COMMAND` finish.
    fn create_gate_file(&self) {
        fs::write(self.get_path("gate"), "").unwrap();
    }
}

struct TestClient {
    id: SessionKey,
    handle: SessionHandle,
    events: mpsc::Receiver<SessionEvent>,
    /// The reply chunks since the last finished turn.
    reply: String,
    /// All other updates.
    updates: Vec<Update>,
}

impl TestClient {
    async fn attach(id: SessionKey, handle: SessionHandle, support: ClientSupport) -> Self {
        let events = handle.attach(support).await;
        Self { id, handle, events, reply: String::new(), updates: Vec::new() }
    }

    async fn submit_prompt(&self, text: &str) {
        self.handle.submit_prompt(create_prompt(text)).await.unwrap();
    }

    /// Stores an update, and returns any other event.
    async fn receive_event(&mut self) -> Option<SessionEvent> {
        match with_timeout(self.events.recv()).await.expect("the event stream has ended") {
            SessionEvent::Update(Update::Transcript(TranscriptUpdate::Message {
                text, ..
            })) => self.reply.push_str(&text),
            SessionEvent::Update(update) => self.updates.push(update),
            event => return Some(event),
        }
        None
    }

    async fn wait_for_reply(&mut self, expected_text: &str) {
        while !self.reply.contains(expected_text) {
            let event = self.receive_event().await;
            assert!(event.is_none(), "{event:?} came before {expected_text:?}");
        }
    }

    async fn wait_for_user_request(&mut self) -> Arc<UserRequest> {
        loop {
            match self.receive_event().await {
                Some(SessionEvent::Request(SessionRequest::User(request))) => return request,
                event => assert!(event.is_none(), "{event:?} came before a user request"),
            }
        }
    }

    async fn wait_for_turn_end(&mut self) -> TurnEnd {
        loop {
            match self.receive_event().await {
                Some(SessionEvent::TurnEnded(turn_end)) => return turn_end,
                event => assert!(event.is_none(), "{event:?} came before the end of the turn"),
            }
        }
    }

    /// Returns the outcome and the reply.
    async fn finish_turn(&mut self) -> (TurnOutcome, String) {
        let outcome = self.wait_for_turn_end().await.outcome;
        (outcome, std::mem::take(&mut self.reply).trim().to_owned())
    }

    /// Returns the reply of a turn that must complete.
    async fn run_turn(&mut self, text: &str) -> String {
        self.submit_prompt(text).await;
        let (outcome, reply) = self.finish_turn().await;
        assert_eq!(outcome, TurnOutcome::Completed);
        reply
    }

    async fn wait_for_state(&self, predicate: impl FnMut(&SessionState) -> bool) {
        with_timeout(self.handle.watch_state().wait_for(predicate)).await.unwrap();
    }

    async fn close(self) {
        drop(self.events);
        with_timeout(self.handle.close()).await;
    }
}

fn create_prompt(text: &str) -> UserPrompt {
    UserPrompt { blocks: vec![PromptBlock::Text(text.into())], content: json!(text) }
}

#[tokio::test]
async fn turn_sends_title_reply_and_diff_before_its_end() {
    let agent = TestAgent::new(1);
    let mut client = agent.create_session().await.unwrap();
    let command = "echo new > a.txt; echo $((6 * 7))";
    assert_eq!(client.run_turn(command).await, "42");

    let (mut titles, mut changes) = (Vec::new(), Vec::new());
    for update in client.updates.drain(..) {
        match update {
            Update::Transcript(TranscriptUpdate::TitleChanged { title }) => titles.push(title),
            Update::Transcript(TranscriptUpdate::FileEdited { path, change, .. }) => {
                changes.push((path, change))
            }
            _ => {}
        }
    }
    assert_eq!(titles, [command]);
    let expected_change = FileChange::Text { old: None, new: Some("new\n".into()) };
    assert_eq!(changes, [(agent.get_path("a.txt"), expected_change)]);
    client.close().await;
}

#[tokio::test]
async fn queued_prompts_run_in_submission_order() {
    let agent = TestAgent::new(1);
    let mut client = agent.create_session().await.unwrap();
    for command in ["x=a; echo $x", "x+=b; echo $x", "x+=c; echo $x"] {
        client.submit_prompt(command).await;
    }
    for expected_reply in ["a", "ab", "abc"] {
        assert_eq!(client.finish_turn().await, (TurnOutcome::Completed, expected_reply.into()));
    }
    client.close().await;
}

#[tokio::test]
async fn turn_guard_delays_the_next_prompt() {
    let agent = TestAgent::new(1);
    let mut client = agent.create_session().await.unwrap();
    client.submit_prompt("true").await;
    client.submit_prompt("echo second").await;
    let turn_end = client.wait_for_turn_end().await;
    // After two round trips, the session's loop has had an iteration without a pending command.
    client.handle.get_screen().await.unwrap();
    client.handle.get_screen().await.unwrap();
    let state = client.handle.state().clone();
    assert_eq!((state.is_in_turn, state.queued_prompt_count), (false, 1));

    drop(turn_end);
    assert_eq!(client.finish_turn().await, (TurnOutcome::Completed, "second".into()));
    client.close().await;
}

#[tokio::test]
async fn cancel_ends_a_queued_prompt_without_running_it() {
    let agent = TestAgent::new(1);
    let mut client = agent.create_session().await.unwrap();
    client.submit_prompt(BLOCKING_COMMAND).await;
    client.submit_prompt("touch cancelled.txt").await;
    client.wait_for_reply("started").await;
    client.handle.cancel_prompts().await;
    client.submit_prompt("echo after").await;

    assert_eq!(client.finish_turn().await.0, TurnOutcome::Cancelled);
    assert_eq!(client.finish_turn().await, (TurnOutcome::Cancelled, String::new()));
    assert_eq!(client.finish_turn().await, (TurnOutcome::Completed, "after".into()));
    assert!(!agent.get_path("cancelled.txt").exists());
    client.close().await;
}

#[tokio::test]
async fn full_queue_rejects_a_prompt() {
    let agent = TestAgent::new(1);
    let client = agent.create_session().await.unwrap();
    client.submit_prompt(BLOCKING_COMMAND).await;
    for _ in 0..64 {
        client.submit_prompt("true").await;
    }
    let result = client.handle.submit_prompt(create_prompt("true")).await;
    assert_eq!(result, Err(CommandError::QueueFull));
    client.close().await;
}

#[tokio::test]
async fn permission_request_is_pending_until_it_is_answered() {
    let agent = TestAgent::new(1);
    let mut client = agent.create_session().await.unwrap();
    for (choice, expected_text) in
        [(UserResponse::Allow, "reply=y"), (UserResponse::Reject, "reply=n")]
    {
        client.submit_prompt(CONFIRMATION_COMMAND).await;
        let request = client.wait_for_user_request().await;
        let UserRequestKind::Permission { text, .. } = &request.kind else { panic!("{request:?}") };
        assert!(text.contains("Delete the cache?"), "{text:?}");
        let pending_request = client.handle.state().pending_request.clone();
        assert_eq!(pending_request.map(|pending| pending.call), Some(request.call));

        client.handle.answer_request(UserAnswer { call: request.call, choice }).await;
        let (outcome, reply) = client.finish_turn().await;
        assert_eq!(outcome, TurnOutcome::Completed);
        assert!(reply.contains(expected_text), "{reply:?}");
        assert!(client.handle.state().pending_request.is_none());
    }
    assert!(!client.updates.iter().any(|update| matches!(update, Update::RequestCancelled { .. })));
    client.close().await;
}

#[tokio::test]
async fn cancel_retracts_the_pending_request() {
    let agent = TestAgent::new(1);
    let mut client = agent.create_session().await.unwrap();
    client.submit_prompt(CONFIRMATION_COMMAND).await;
    let request = client.wait_for_user_request().await;
    client.handle.cancel_prompts().await;

    assert_eq!(client.finish_turn().await.0, TurnOutcome::Cancelled);
    let is_retraction = |update: &Update| matches!(update, Update::RequestCancelled { call } if *call == request.call);
    assert!(client.updates.iter().any(is_retraction), "{:?}", client.updates);
    assert!(client.handle.state().pending_request.is_none());
    client.close().await;
}

#[tokio::test]
async fn approval_policy_all_answers_without_a_request() {
    let agent = TestAgent::new(1);
    let mut client = agent.create_session().await.unwrap();
    client.handle.set_approval_policy(ApprovalPolicy::All).await.unwrap();
    let reply = client.run_turn(CONFIRMATION_COMMAND).await;
    assert!(reply.contains("reply=y"), "{reply:?}");
    client.close().await;
}

#[tokio::test]
async fn watch_publishes_turn_queue_and_policy() {
    let agent = TestAgent::new(1);
    let mut client = agent.create_session().await.unwrap();
    let mut state = client.handle.watch_state();
    client.handle.set_approval_policy(ApprovalPolicy::Edits).await.unwrap();
    assert!(state.has_changed().unwrap());
    assert!(state.borrow_and_update().approval_policy == ApprovalPolicy::Edits);

    client.submit_prompt(BLOCKING_COMMAND).await;
    client.submit_prompt("true").await;
    client.wait_for_state(|state| state.is_in_turn && state.queued_prompt_count == 1).await;
    agent.create_gate_file();
    client.finish_turn().await;
    client.finish_turn().await;
    client.wait_for_state(|state| !state.is_in_turn && state.queued_prompt_count == 0).await;

    assert!(!state.borrow().is_stopped);
    client.close().await;
    assert!(state.borrow().is_stopped);
}

#[tokio::test]
async fn next_client_receives_the_rest_of_a_turn_after_detach() {
    let agent = TestAgent::new(1);
    let mut first_client = agent.create_session().await.unwrap();
    first_client.submit_prompt(BLOCKING_COMMAND).await;
    first_client.wait_for_reply("started").await;
    first_client.handle.detach().await;
    while let Some(event) = with_timeout(first_client.events.recv()).await {
        assert!(matches!(event, SessionEvent::Update(_)), "{event:?}");
    }
    let id = first_client.id;
    drop(first_client);
    agent.create_gate_file();

    let handle = agent.manager.find_session(id).expect("a detached session stays open");
    let mut second_client = TestClient::attach(id, handle, ClientSupport::default()).await;
    assert_eq!(second_client.finish_turn().await, (TurnOutcome::Completed, "finished".into()));
    second_client.close().await;
}

#[tokio::test]
async fn attach_replaces_the_client_and_its_capabilities() {
    let agent = TestAgent::new(1);
    let mut first_client = agent.create_session().await.unwrap();
    first_client.run_turn("true").await;
    let support = ClientSupport { has_elicitation: true, ..ClientSupport::default() };
    let mut second_client = TestClient::attach(first_client.id, first_client.handle, support).await;
    while with_timeout(first_client.events.recv()).await.is_some() {}

    second_client.submit_prompt("read -p 'What is your name? ' name; echo \"name=$name\"").await;
    let request = second_client.wait_for_user_request().await;
    assert!(matches!(request.kind, UserRequestKind::Elicitation { .. }), "{request:?}");
    let choice = UserResponse::Text("Ada".into());
    second_client.handle.answer_request(UserAnswer { call: request.call, choice }).await;
    let (_, reply) = second_client.finish_turn().await;
    assert!(reply.contains("name=Ada"), "{reply:?}");
    second_client.close().await;
}

#[tokio::test]
async fn close_cancels_all_prompts_and_ends_the_tool() {
    let agent = TestAgent::new(1);
    let mut client = agent.create_session().await.unwrap();
    let shell_pid = client.run_turn("echo $$").await;
    let is_shell_running = || {
        let probe =
            std::process::Command::new("sh").args(["-c", "kill -0 $0", &shell_pid]).output();
        probe.unwrap().status.success()
    };
    client.submit_prompt(BLOCKING_COMMAND).await;
    client.submit_prompt("true").await;
    client.wait_for_reply("started").await;
    assert!(is_shell_running());

    let handle = client.handle.clone();
    let receive_outcomes = async { [client.finish_turn().await.0, client.finish_turn().await.0] };
    let ((), outcomes) = tokio::join!(with_timeout(handle.close()), receive_outcomes);
    assert_eq!(outcomes, [TurnOutcome::Cancelled, TurnOutcome::Cancelled]);
    assert!(!is_shell_running());
    assert!(agent.manager.find_session(client.id).is_none());
    assert_eq!(handle.submit_prompt(create_prompt("true")).await, Err(CommandError::Stopped));
}

#[tokio::test]
async fn terminate_ends_the_session_without_ending_its_turn() {
    let agent = TestAgent::new(1);
    let mut client = agent.create_session().await.unwrap();
    client.submit_prompt(BLOCKING_COMMAND).await;
    client.wait_for_reply("started").await;
    client.handle.terminate();
    with_timeout(client.handle.wait_until_stopped()).await;
    while let Some(event) = with_timeout(client.events.recv()).await {
        assert!(matches!(event, SessionEvent::Update(_)), "{event:?}");
    }
    assert!(agent.manager.find_session(client.id).is_none());
}

#[tokio::test]
async fn session_limit_rejects_a_session_until_one_is_closed() {
    let agent = TestAgent::new(2);
    let first_client = agent.create_session().await.unwrap();
    let second_client = agent.create_session().await.unwrap();
    let error = agent.create_session().await.err().expect("the limit is 2");
    assert!(matches!(error.downcast_ref(), Some(SessionLimitError(2))), "{error:#}");

    first_client.close().await;
    agent.create_session().await.unwrap().close().await;
    second_client.close().await;
}

#[tokio::test]
async fn resume_restores_the_policy_and_appends_to_the_history() {
    let agent = TestAgent::new(1);
    let mut client = agent.create_session().await.unwrap();
    let id = client.id;
    client.handle.set_approval_policy(ApprovalPolicy::Edits).await.unwrap();
    client.run_turn("echo first").await;
    assert_eq!(client.handle.run_index(), 0);
    client.close().await;

    let mut client = agent.resume_session(id).await.unwrap();
    assert_eq!(client.handle.run_index(), 1);
    assert!(client.handle.state().approval_policy == ApprovalPolicy::Edits);
    client.run_turn("echo second").await;
    client.close().await;

    let mut history = HistoryReader::open(agent.config.store.clone(), id).await.unwrap().unwrap();
    let mut transcript = String::new();
    while let Some(item) = history.read_item().await {
        match item {
            HistoryItem::Prompt { content, .. } => transcript += &format!("{content} -> "),
            HistoryItem::Update(TranscriptUpdate::Message { text, .. }) => {
                transcript += text.trim()
            }
            HistoryItem::Update(_) => {}
            HistoryItem::RunEnded => transcript += ";",
        }
    }
    assert_eq!(transcript, r#""echo first" -> first;"echo second" -> second;"#);
}

#[tokio::test]
async fn open_session_is_locked_against_resume_and_delete() {
    let agent = TestAgent::new(2);
    let mut client = agent.create_session().await.unwrap();
    let (id, store) = (client.id, agent.config.store.clone());
    client.run_turn("true").await;

    let error = agent.resume_session(id).await.err().expect("the session is open");
    assert!(error.is::<SessionLockedError>(), "{error:#}");
    let error = SessionManager::delete_session(store.clone(), id).await.unwrap_err();
    assert!(error.is::<SessionLockedError>(), "{error:#}");

    client.close().await;
    agent.resume_session(id).await.unwrap().close().await;
    assert!(store.log_path(id).unwrap().exists());
    SessionManager::delete_session(store.clone(), id).await.unwrap();
    assert!(!store.log_path(id).unwrap().exists());
}
