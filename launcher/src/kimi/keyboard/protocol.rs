//! One line of JSON from the client, and the line that answers it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use reach_base::text::printable;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Operator, Reply, RewindOffer};

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "camelCase")]
enum Request {
    BeginTurn { conversation: String, prompt: String },
    OfferRewind { conversation: String, turns: usize },
    Rewind { turn: String },
    Answer { line: String },
}

/// Always answers, with a `value` or an `error`, because Kimi is waiting.
pub(super) fn respond(operator: &dyn Operator, line: &[u8]) -> Value {
    let request = match serde_json::from_slice(&reach_base::text::mend_json(line)) {
        Ok(request) => request,
        Err(error) => return json!({ "error": printable(&error.to_string()) }),
    };
    match catch_unwind(AssertUnwindSafe(|| call(operator, request))) {
        Ok(value) => json!({ "value": value }),
        Err(_) => json!({ "error": "an internal error stopped it" }),
    }
}

/// A line that answers nothing.
pub(super) fn news(text: &str) -> Value {
    json!({ "news": printable(text) })
}

fn call(operator: &dyn Operator, request: Request) -> Value {
    match request {
        Request::BeginTurn { conversation, prompt } => {
            operator.begin_turn(&conversation, &prompt).into()
        }
        Request::OfferRewind { conversation, turns } => {
            operator.offer_rewind(&conversation, turns).map(shown_offer).into()
        }
        Request::Rewind { turn } => shown_reply(operator.rewind(&turn)),
        Request::Answer { line } => operator.answer(&line).map(shown_reply).into(),
    }
}

fn shown_offer(RewindOffer { turn, summary, command }: RewindOffer) -> Value {
    json!({ "turn": printable(&turn), "summary": printable(&summary), "command": printable(&command) })
}

fn shown_reply(Reply { status, stdout, stderr }: Reply) -> Value {
    json!({ "status": status, "stdout": printable(&stdout), "stderr": printable(&stderr) })
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Echo;

    impl Operator for Echo {
        fn begin_turn(&self, _: &str, prompt: &str) -> String {
            prompt.to_owned()
        }

        fn offer_rewind(&self, _: &str, _: usize) -> Option<RewindOffer> {
            None
        }

        fn rewind(&self, _: &str) -> Reply {
            panic!("a bug")
        }

        fn answer(&self, line: &str) -> Option<Reply> {
            Some(Reply { stdout: line.to_owned(), ..Reply::default() })
        }
    }

    #[test]
    fn what_goes_to_the_terminal_is_text() {
        let response = respond(&Echo, br#"{"op":"answer","line":"a\u001b[2J\n"}"#);
        assert_eq!(response["value"]["stdout"], "a\\u{1b}[2J\n");
    }

    #[test]
    fn every_line_gets_an_answer() {
        assert_eq!(
            respond(&Echo, br#"{"op":"offerRewind","conversation":"","turns":1}"#),
            json!({ "value": null })
        );
        for line in [&b"\xff"[..], br#"{"op":"other"}"#, br#"{"op":"rewind","turn":"1"}"#] {
            assert!(respond(&Echo, line)["error"].is_string());
        }
    }
}
