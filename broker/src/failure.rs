//! Errors travel as `anyhow` chains, and become one [`Error`] where a person is told.

use std::fmt::Display;

use reach_base::{Error, ErrorKind};
use reach_transport::{ConnectError, ConnectErrorKind, RunError, TargetError};

/// An error with its advice on a line of its own.
pub fn hinted(problem: impl Display, hint: impl Display) -> anyhow::Error {
    Error::new(ErrorKind::Other, problem.to_string()).with_hint(hint).into()
}

/// Gathers the words and the hints of a whole chain. Its innermost kind counts.
pub fn explain(chain: &anyhow::Error) -> Error {
    let (mut kind, mut words, mut hints) = (ErrorKind::Other, Vec::new(), Vec::new());
    for link in chain.chain() {
        let ours = link.downcast_ref::<Error>();
        words.push(ours.map_or_else(|| link.to_string(), |error| error.source.to_string()));
        if let Some(error) = ours {
            kind = error.kind;
            hints.extend(error.hints.iter().cloned());
        } else if let Some(error) = link.downcast_ref::<ConnectError>() {
            kind = ErrorKind::Connection;
            hints.push(error.hint.clone());
        } else if let Some(error) = link.downcast_ref::<RunError>() {
            kind = ErrorKind::Connection;
            if let RunError::NotStarted(cause) = error {
                hints.push(cause.hint.clone());
            }
        } else if link.is::<TargetError>() {
            kind = ErrorKind::Usage;
        }
    }
    Error { kind, source: words.join(": ").into(), hints }
}

pub(crate) fn as_connect_error(error: anyhow::Error) -> ConnectError {
    error.downcast().unwrap_or_else(|error| {
        let Error { source, mut hints, .. } = explain(&error);
        let hint = hints.pop().unwrap_or_else(|| "`reach doctor` checks the set-up".to_owned());
        ConnectError { kind: ConnectErrorKind::Other, message: source.to_string(), hint }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_survives_context_and_text_cannot_pose_as_one() {
        let error = explain(&hinted("no file named a\nhint: b", "make it").context("cannot start"));
        assert_eq!(error.source.to_string(), "cannot start: no file named a\nhint: b");
        assert_eq!(error.hints, ["make it"]);
    }

    #[test]
    fn the_kind_gives_the_exit_status() {
        let status = |error: anyhow::Error| explain(&error.context("outer")).kind.exit_status();
        assert_eq!(status(Error::usage("wrong").into()), 2);
        assert_eq!(status(RunError::Lost("gone".into()).into()), 125);
        assert_eq!(status(hinted("broken", "fix it")), 1);
    }
}
