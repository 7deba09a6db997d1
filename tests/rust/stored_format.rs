//! Pins the JSON of saved sessions, approvals and recordings. A failure here means that files which
//! users have saved would no longer open.

use acp_wrap::storage::{Approval, SessionHeader, StoredRecord};
use acp_wrap::types::{
    ApprovalPolicy, ConfigSelection, FileChange, PlanEntryStatus, ProcessExit, Prompt, ReadState,
    Severity, StopReason, TerminalSample, ToolKind, ToolState, TurnOutcome, UserAnswer,
    UserResponse,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{from_str, to_string};

/// Asserts that `json` parses as a `T`, and that no part of it is lost or renamed on the way back.
#[track_caller]
fn assert_round_trip<T: DeserializeOwned + Serialize>(json: &str) {
    let value: T = from_str(json).unwrap_or_else(|error| panic!("{json}: {error}"));
    assert_eq!(to_string(&value).unwrap(), json);
}

/// Asserts that `values` serialize to the JSON array `expected`, which parses again.
#[track_caller]
fn assert_wire_names<T: DeserializeOwned + Serialize>(values: &[T], expected: &str) {
    assert_eq!(to_string(values).unwrap(), expected);
    assert_round_trip::<Vec<T>>(expected);
}

/// One line for each kind of record in session format 2, with every optional field.
const SESSION_RECORDS: &str = r#""opened"
{"prompt":{"content":[{"type":"text","text":"t"}],"text":"t"}}
{"prompt":{"content":[],"text":null}}
{"diff":{"call":1,"path":"p","first":0,"pieces":["a","b"],"old":[{"start":0,"end":1}],"new":null}}
{"approvals":"edits"}
{"event":"message","reply":2,"text":"t"}
{"event":"block","reply":2,"text":"t","whole":true}
{"event":"thought","reply":2,"text":"t"}
{"event":"notice","level":"warning","text":"t"}
{"event":"call","call":1,"title":"t","kind":"edit","path":"p"}
{"event":"call","call":1,"title":"t","kind":"other"}
{"event":"question","call":1,"text":"t"}
{"event":"committed","id":"t"}
{"event":"elicit","call":1,"text":"t","options":["a"],"checked":["a"]}
{"event":"elicit","call":1,"text":"t"}
{"event":"withdrawn","call":1}
{"event":"started","call":1,"title":"t"}
{"event":"started","call":1}
{"event":"delegated","call":1}
{"event":"output","call":1,"text":"t"}
{"event":"output-reset","call":1}
{"event":"edited","call":1,"path":"p","change":{"text":{"old":"a","new":null}}}
{"event":"edited","call":1,"path":"p"}
{"event":"maybe-edited","call":1,"path":"p","text":"t"}
{"event":"finished","call":1,"ok":false,"status":3}
{"event":"finished","call":1,"ok":true}
{"event":"plan","steps":[["t","in-progress"]]}
{"event":"titled","title":"t"}
{"event":"state","values":{"cost":"0.5","mode":"m"},"files":[{"path":"p","outside":true}],"models":["m"]}
{"event":"starting"}
{"event":"stirred"}
{"event":"rested"}
{"event":"unsent"}
{"event":"end","outcome":"done"}"#;

#[test]
fn each_session_record_survives_a_round_trip() {
    assert_round_trip::<SessionHeader>(
        r#"{"format":2,"profile":"p","cwd":"/w","title":"t","more-folders":["/x"]}"#,
    );
    SESSION_RECORDS.lines().for_each(assert_round_trip::<StoredRecord>);
}

#[test]
fn an_approval_survives_a_round_trip() {
    assert_round_trip::<Approval>(r#"{"profile":"p","file":"/w","digest":"d","family":"f"}"#);
    assert_round_trip::<Approval>(r#"{"profile":"p","file":"/w","digest":"d"}"#);
}

#[test]
fn each_recorded_input_survives_a_round_trip() {
    assert_round_trip::<TerminalSample>(
        r#"{"canonical":true,"echo":true,"signals":true,"blocked":"reading","job":7,"unread":1,"stale":true}"#,
    );
    assert_round_trip::<Prompt>(concat!(
        r#"{"text":"t","files":[{"path":"p","outside":true}],"images":[{"mime":"m","data":"d"}],"#,
        r#""elicit":true,"delegate":true,"queued":true}"#
    ));
    assert_round_trip::<UserAnswer>(r#"{"call":1,"choice":"allow"}"#);
    assert_round_trip::<ConfigSelection>(r#"{"name":"mode","id":"m"}"#);
    assert_round_trip::<ToolState>(
        r#"{"values":{"a":"b","model":"m","used":"700 + 300"},"files":[{"path":"p","outside":false}],"models":["m"]}"#,
    );
}

#[test]
fn each_enum_variant_keeps_its_wire_name() {
    let text = || "t".to_owned();
    assert_wire_names(
        &[
            TurnOutcome::Completed,
            TurnOutcome::Cancelled,
            TurnOutcome::Stopped(StopReason::Refusal),
            TurnOutcome::InvalidPrompt(text()),
            TurnOutcome::Failed(text()),
            TurnOutcome::AuthRequired(text()),
        ],
        r#"["done","cancelled",{"stopped":"refusal"},{"refused":"t"},{"failed":"t"},{"needs-login":"t"}]"#,
    );
    assert_wire_names(
        &[
            StopReason::EndTurn,
            StopReason::MaxTokens,
            StopReason::MaxTurnRequests,
            StopReason::Refusal,
            StopReason::Cancelled,
        ],
        r#"["end-turn","max-tokens","max-turn-requests","refusal","cancelled"]"#,
    );
    assert_wire_names(
        &[
            UserResponse::Allow,
            UserResponse::AllowAlways,
            UserResponse::Reject,
            UserResponse::RejectAlways,
            UserResponse::Text(text()),
            UserResponse::MultiSelect(vec![text()]),
            UserResponse::Cancel,
        ],
        r#"["allow","allow-always","reject","reject-always",{"text":"t"},{"several":["t"]},"cancel"]"#,
    );
    assert_wire_names(
        &[
            FileChange::Text { old: None, new: Some(text()) },
            FileChange::NoDiff(text()),
            FileChange::Moved { from: "p".into() },
        ],
        r#"[{"text":{"old":null,"new":"t"}},{"opaque":"t"},{"moved":{"from":"p"}}]"#,
    );
    assert_wire_names(
        &[
            ReadState::Running,
            ReadState::PartlyRunning,
            ReadState::Unknown,
            ReadState::Polling,
            ReadState::BlockedInRead,
        ],
        r#"["no","partly","unknown","listening","reading"]"#,
    );
    assert_wire_names(
        &[
            ToolKind::Read,
            ToolKind::Edit,
            ToolKind::Delete,
            ToolKind::Move,
            ToolKind::Search,
            ToolKind::Execute,
            ToolKind::Think,
            ToolKind::Fetch,
            ToolKind::Other,
        ],
        r#"["read","edit","delete","move","search","execute","think","fetch","other"]"#,
    );
    assert_wire_names(
        &[PlanEntryStatus::Pending, PlanEntryStatus::InProgress, PlanEntryStatus::Completed],
        r#"["pending","in-progress","completed"]"#,
    );
    assert_wire_names(
        &[Severity::Info, Severity::Warning, Severity::Error],
        r#"["info","warning","error"]"#,
    );
    assert_wire_names(
        &[ProcessExit::Code(1), ProcessExit::Other(text())],
        r#"[{"status":1},{"other":"t"}]"#,
    );
    assert_wire_names(
        &[ApprovalPolicy::Review, ApprovalPolicy::Ask, ApprovalPolicy::Edits, ApprovalPolicy::All],
        r#"["review","ask","edits","all"]"#,
    );
}
