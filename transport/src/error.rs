use serde::{Deserialize, Serialize};

/// Why a target could not be reached, and what to do about it.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct ConnectError {
    pub kind: ConnectErrorKind,
    pub message: String,
    pub hint: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConnectErrorKind {
    UnknownHost,
    Refused,
    Unreachable,
    Login,
    HostKeyUnknown,
    HostKeyChanged,
    HostKeyRevoked,
    NoWorkspace,
    NoShell,
    Config,
    Other,
}

impl ConnectError {
    /// `subject` is the host or the path concerned. `detail` may be empty.
    pub fn new(kind: ConnectErrorKind, subject: &str, detail: &str) -> Self {
        use ConnectErrorKind as Kind;
        let (summary, hint) = match kind {
            Kind::UnknownHost => (
                format!("unknown host {subject}"),
                "check the spelling, your DNS or VPN, and the aliases in your ssh config",
            ),
            Kind::Refused => (
                format!("connection refused by {subject}"),
                "check the port, and that sshd is running there",
            ),
            Kind::Unreachable => (
                format!("no answer from {subject}"),
                "check your network or VPN, and that the machine is up",
            ),
            Kind::Login => (
                format!("login to {subject} failed"),
                "check the user name and key; load a key with `ssh-add`, or install one with `ssh-copy-id`",
            ),
            Kind::HostKeyUnknown => (
                format!("the host key of {subject} is not known"),
                "connect once with `ssh` in a terminal, and accept the key after checking its fingerprint",
            ),
            Kind::HostKeyChanged => (
                format!("the host key of {subject} has changed"),
                "this may be another machine; if its owner confirms the new key, remove the old one with `ssh-keygen -R`",
            ),
            Kind::HostKeyRevoked => (
                format!("the host key of {subject} is revoked"),
                "do not use this machine until its owner gives it a new key",
            ),
            Kind::NoWorkspace => (
                format!("the workspace {subject} is missing on the target, or cannot be entered"),
                "create the directory, or correct the path in the target",
            ),
            Kind::NoShell => (
                format!("no POSIX `sh` started on {subject}"),
                "reach needs `sh` on the target's PATH, and an account that may run commands",
            ),
            Kind::Config => (
                format!("the settings for {subject} cannot be used"),
                "correct them, or let reach choose with `--transport auto`",
            ),
            Kind::Other => (
                format!("cannot connect to {subject}"),
                "try the same connection without reach, for example with `ssh -v`",
            ),
        };
        let message = match crate::text::one_line(detail.trim()) {
            detail if detail.is_empty() => summary,
            detail => format!("{summary}: {detail}"),
        };
        Self { kind, message, hint: hint.to_owned() }
    }

    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = hint.into();
        self
    }
}

/// Why a job has no exit status. The variants differ in whether it may have run.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum RunError {
    #[error("{0}. The command did not run")]
    NotStarted(ConnectError),
    #[error("{0}. The command may have run, in whole or in part, and was not repeated")]
    Lost(String),
    #[error("the command was cancelled")]
    Cancelled,
}

impl RunError {
    /// A failure on this side, before anything was sent.
    pub fn local(cause: impl std::fmt::Display) -> Self {
        Self::NotStarted(ConnectError {
            kind: ConnectErrorKind::Other,
            message: cause.to_string(),
            hint: "try again; `reach doctor` checks the set-up".to_owned(),
        })
    }
}
