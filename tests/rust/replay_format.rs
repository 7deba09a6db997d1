//! Pins the JSON that `acp-wrap replay` prints. Users save it as their expected events.

use acp_wrap::engine::{Effect, EngineEvent};
use acp_wrap::types::{PlanEntryStatus, Severity, ShimCommand, ToolKind, ToolState, TurnOutcome};
use serde_json::{json, to_string};

#[test]
fn each_effect_keeps_its_wire_name() {
    let cases = [
        (Effect::Start, r#""start""#),
        (Effect::StartOneShot("a".into()), r#"{"run":"a"}"#),
        (Effect::Resize(9), r#"{"resize":9}"#),
        (Effect::Kill, r#""kill""#),
        (Effect::WriteKeys("a".into()), r#"{"type":"a"}"#),
        (Effect::SendJson(json!({"a": 1})), r#"{"send":{"a":1}}"#),
        (Effect::RetractInput, r#""take-back""#),
        (Effect::FlushInput, r#""drop-input""#),
        (Effect::SendSigwinch, r#""nudge""#),
        (Effect::TerminateForegroundGroup, r#""end-job""#),
        (Effect::Shell(ShimCommand::Run), r#"{"shell":"run"}"#),
        (Effect::Shell(ShimCommand::Kill), r#"{"shell":"stop"}"#),
        (Effect::Shell(ShimCommand::Exit), r#"{"shell":"leave"}"#),
    ];
    for (effect, expected) in cases {
        assert_eq!(to_string(&effect).unwrap(), expected);
    }
}

#[test]
fn each_event_keeps_its_wire_name_and_fields() {
    let (call, reply) = (1, 2);
    let text = || "t".to_owned();
    let cases = [
        (EngineEvent::Message { reply, text: text() }, r#""message","reply":2,"text":"t""#),
        (
            EngineEvent::EditBlock { reply, text: text(), is_complete: true },
            r#""block","reply":2,"text":"t","whole":true"#,
        ),
        (EngineEvent::Thought { reply, text: text() }, r#""thought","reply":2,"text":"t""#),
        (
            EngineEvent::Notice { severity: Severity::Info, text: text() },
            r#""notice","level":"info","text":"t""#,
        ),
        (
            EngineEvent::ToolCall {
                call,
                title: text(),
                kind: ToolKind::Edit,
                path: Some("p".into()),
            },
            r#""call","call":1,"title":"t","kind":"edit","path":"p""#,
        ),
        (
            EngineEvent::PermissionRequest { call, text: text(), details: Box::default() },
            r#""question","call":1,"text":"t""#,
        ),
        (EngineEvent::Committed { id: text() }, r#""committed","id":"t""#),
        (
            EngineEvent::ElicitationRequest {
                call,
                text: text(),
                options: vec![text()],
                checked: Some(vec![]),
            },
            r#""elicit","call":1,"text":"t","options":["t"],"checked":[]"#,
        ),
        (EngineEvent::ElicitationCancelled { call }, r#""withdrawn","call":1"#),
        (
            EngineEvent::ToolCallStarted { call, title: Some(text()) },
            r#""started","call":1,"title":"t""#,
        ),
        (EngineEvent::ClientTerminalRequest { call }, r#""delegated","call":1"#),
        (EngineEvent::ToolCallOutput { call, text: text() }, r#""output","call":1,"text":"t""#),
        (EngineEvent::ToolCallOutputReset { call }, r#""output-reset","call":1"#),
        (
            EngineEvent::FileEdited { call, path: "p".into(), reported: None },
            r#""edited","call":1,"path":"p""#,
        ),
        (
            EngineEvent::UnverifiedEdit { call, path: "p".into(), text: text(), reported: None },
            r#""maybe-edited","call":1,"path":"p","text":"t""#,
        ),
        (
            EngineEvent::ToolCallFinished { call, is_success: false, exit_code: Some(3) },
            r#""finished","call":1,"ok":false,"status":3"#,
        ),
        (
            EngineEvent::Plan { entries: vec![(text(), PlanEntryStatus::InProgress)] },
            r#""plan","steps":[["t","in-progress"]]"#,
        ),
        (EngineEvent::StateChanged(ToolState::default()), r#""state","values":{}"#),
        (EngineEvent::BackgroundWorkStarted, r#""stirred""#),
        (EngineEvent::BackgroundWorkFinished, r#""rested""#),
        (EngineEvent::PromptNotSent, r#""unsent""#),
        (EngineEvent::TurnEnded { outcome: TurnOutcome::Completed }, r#""end","outcome":"done""#),
    ];
    for (event, expected) in cases {
        assert_eq!(to_string(&Effect::Event(event)).unwrap(), format!(r#"{{"event":{expected}}}"#));
    }
}
