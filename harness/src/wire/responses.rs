//! OpenAI's Responses, which Codex speaks.

use reach_transport::random_token;
use serde_json::{Value, json};

use super::{Call, LAST_WORDS, Role, Said, Wire, items, named_events, role, text};

pub(super) static WIRE: Wire = Wire { path: "/responses", read, reply };

fn read(body: &Value) -> Said {
    let item = |item: &Value| match text(&item["type"]) {
        kind if kind.ends_with("_output") => (Role::Tool, text(&item["output"])),
        kind if kind.ends_with("_call") => (Role::Model, String::new()),
        _ => (role(item), text(&item["content"])),
    };
    let mut said = Vec::from_iter(items(&body["input"]).map(item));
    // Each call of one reply is an item of its own.
    said.dedup_by(|one, other| one.0 == Role::Model && other.0 == Role::Model);
    said
}

fn reply(calls: &[(String, Call)]) -> String {
    let call = |(id, call): &(String, Call)| {
        let (namespace, name) =
            call.tool.split_once('.').map_or((None, &*call.tool), |(it, name)| (Some(it), name));
        match call.arguments.as_str() {
            Some(input) => {
                json!({ "type": "custom_tool_call", "call_id": id, "name": name, "input": input })
            }
            None => {
                json!({ "type": "function_call", "call_id": id, "namespace": namespace, "name": name, "arguments": call.arguments.to_string() })
            }
        }
    };
    let words = json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": LAST_WORDS }] });
    let items = calls.iter().map(call).chain(calls.is_empty().then_some(words));
    let events = items.map(|item| json!({ "type": "response.output_item.done", "item": item }));
    named_events(
        events
            .chain([json!({ "type": "response.completed", "response": { "id": random_token() } })]),
    )
}
