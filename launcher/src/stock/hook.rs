//! The hook through which a stock agent reports its prompts. Both speak the same JSON.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use reach_base::shell::join_argv;
use reach_base::text::mend_json;
use reach_broker::Outcome;
use reach_shim::SERVER_FLAG;
use reach_transport::Streams;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Operator;

#[derive(Deserialize)]
pub(crate) struct Hook {
    pub hook_event_name: String,
    pub session_id: String,
    pub transcript_path: Option<PathBuf>,
    /// Set for a subagent's prompt, which is no turn.
    agent_id: Option<String>,
    #[serde(default)]
    prompt: String,
}

impl Hook {
    pub const KEY: &str = "hook";

    pub fn command(shim: &Path) -> String {
        let words = [shim.as_os_str(), SERVER_FLAG.as_ref(), Self::KEY.as_ref()];
        String::from_utf8_lossy(&join_argv(&words)).into_owned()
    }

    pub fn serve(streams: Streams, answer: impl FnOnce(&Self) -> Value) -> Outcome {
        let converse = || {
            let mut event = Vec::new();
            streams.stdin.map(|stdin| File::from(stdin).read_to_end(&mut event)).transpose()?;
            let answer = answer(&serde_json::from_slice(&mend_json(&event))?);
            File::from(streams.stdout).write_all(answer.to_string().as_bytes())
        };
        match converse() as io::Result<()> {
            Ok(()) => Outcome::new(0, String::new()),
            Err(error) => Outcome::new(1, format!("reach cannot read this event: {error}\n")),
        }
    }

    pub fn begin_turn(&self, operator: &dyn Operator) -> Value {
        match self.agent_id.is_some() || self.prompt.starts_with("<task-notification>") {
            true => json!({}),
            false => self.with_context(&operator.begin_turn(&self.session_id, &self.prompt)),
        }
    }

    pub fn with_context(&self, text: &str) -> Value {
        let context = json!({ "hookEventName": self.hook_event_name, "additionalContext": text });
        if text.is_empty() { json!({}) } else { json!({ "hookSpecificOutput": context }) }
    }

    pub fn stop(reason: &str) -> Value {
        json!({ "decision": "block", "reason": reason })
    }
}
