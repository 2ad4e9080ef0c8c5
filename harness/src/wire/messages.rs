//! Anthropic's Messages, which Claude Code speaks.

use reach_transport::random_token;
use serde_json::{Value, json};

use super::{Call, LAST_WORDS, Role, Said, Wire, items, named_events, role, text};

pub(super) static WIRE: Wire = Wire { path: "/messages", read, reply };

fn read(body: &Value) -> Said {
    let mut said = vec![(Role::System, text(&body["system"]))];
    for message in items(&body["messages"]) {
        let results = items(&message["content"]).filter(|part| part["type"] == "tool_result");
        said.extend(results.map(|result| (Role::Tool, text(&result["content"]))));
        said.push((role(message), text(&message["content"])));
    }
    said
}

fn reply(calls: &[(String, Call)]) -> String {
    let call = |(id, call): &(String, Call)| {
        let delta =
            json!({ "type": "input_json_delta", "partial_json": call.arguments.to_string() });
        (json!({ "type": "tool_use", "id": id, "name": call.tool, "input": {} }), delta)
    };
    let words = (
        json!({ "type": "text", "text": "" }),
        json!({ "type": "text_delta", "text": LAST_WORDS }),
    );
    let (blocks, reason) = if calls.is_empty() {
        (vec![words], "end_turn")
    } else {
        (calls.iter().map(call).collect(), "tool_use")
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let message = json!({ "id": random_token(), "type": "message", "role": "assistant", "model": "mock", "content": [], "usage": usage });
    let mut events = vec![json!({ "type": "message_start", "message": message })];
    for (index, (block, delta)) in blocks.into_iter().enumerate() {
        events
            .push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.push(json!({ "type": "content_block_delta", "index": index, "delta": delta }));
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    events.push(
        json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": usage }),
    );
    named_events(events.into_iter().chain([json!({ "type": "message_stop" })]))
}
