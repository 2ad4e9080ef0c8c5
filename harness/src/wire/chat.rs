//! OpenAI's chat completions, which Kimi speaks.

use serde_json::{Value, json};

use super::{Call, LAST_WORDS, Said, Wire, items, role, text};

pub(super) static WIRE: Wire = Wire { path: "/chat/completions", read, reply };

fn read(body: &Value) -> Said {
    items(&body["messages"]).map(|message| (role(message), text(&message["content"]))).collect()
}

fn reply(calls: &[(String, Call)]) -> String {
    let call = |(index, (id, call)): (usize, &(String, Call))| {
        let function = json!({ "name": call.tool, "arguments": call.arguments.to_string() });
        json!({ "index": index, "id": id, "type": "function", "function": function })
    };
    let (delta, reason) = match Vec::from_iter(calls.iter().enumerate().map(call)) {
        calls if calls.is_empty() => {
            (json!({ "role": "assistant", "content": LAST_WORDS }), "stop")
        }
        calls => (json!({ "role": "assistant", "tool_calls": calls }), "tool_calls"),
    };
    let event = |delta, reason: Option<&str>| {
        let choice = json!({ "index": 0, "delta": delta, "finish_reason": reason });
        json!({ "id": "mock", "object": "chat.completion.chunk", "created": 0, "model": "mock", "choices": [choice] })
    };
    format!(
        "data: {}\n\ndata: {}\n\ndata: [DONE]\n\n",
        event(delta, None),
        event(json!({}), Some(reason))
    )
}
