//! The values that the script needs for one line.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::analysis::{Findings, Reach};
use crate::{Context, Policy, new_id, quote};

/// How much of a line the history remembers.
const SUMMARY_BYTES: usize = 200;
const NEWLINE_MARK: u8 = 0x1e;

pub struct Settings<'a> {
    policy: &'a Policy,
    pub(super) context: &'a Context,
    line: &'a [u8],
    pub id: String,
    /// What the journal calls the entry.
    pub kind: &'static str,
    findings: Option<&'a Findings>,
}

impl<'a> Settings<'a> {
    pub fn new(
        policy: &'a Policy,
        context: &'a Context,
        kind: &'static str,
        line: &'a [u8],
    ) -> Self {
        Self { policy, context, line, id: new_id(), kind, findings: None }
    }

    pub fn for_line(
        policy: &'a Policy,
        context: &'a Context,
        line: &'a [u8],
        findings: &'a Findings,
    ) -> Self {
        let kind = match findings.reach {
            Reach::Reads => "reading",
            Reach::Removes => "removal",
            Reach::Writes => "line",
        };
        Self { findings: Some(findings), ..Self::new(policy, context, kind, line) }
    }

    /// Defines the function `guard_settings`. It is only called in subshells, so that the
    /// script's variables never replace exported ones of the same name.
    pub fn script(&self, folder: &[u8]) -> Vec<u8> {
        let Self { policy, context, id, .. } = self;
        let flag = |is_set: bool| if is_set { &b"1"[..] } else { b"" };
        let found = |test: fn(&Findings) -> bool| flag(self.findings.is_some_and(test));
        let effects = self.findings.iter().flat_map(|findings| &findings.outside_effects);
        let effects = effects.cloned().collect::<Vec<_>>().join(", ");
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let budget = context.budget_bytes.map(|bytes| (bytes / 1024).max(1).to_string());
        let is_split = self.findings.is_some_and(|findings| findings.is_split);
        let mut enclosure = context.enclosure.clone().unwrap_or_default();
        if self.findings.is_some_and(|findings| findings.demands.runs_git) && !is_split {
            enclosure.writable.extend(enclosure.withheld_repository.take());
        }
        let is_sheltered = context.sheltered_script.is_some() && !is_split;
        let values: [(&str, &[u8]); 31] = [
            ("folder", folder),
            ("id", id.as_bytes()),
            ("summary", &summary(self.context.masked_line.as_deref().unwrap_or(self.line))),
            ("workspace", policy.workspace.as_os_str().as_bytes()),
            ("home", policy.home.as_os_str().as_bytes()),
            ("tmpdir", &list(policy.tmpdir.as_slice())),
            ("allow_paths", &list(&policy.allow_paths)),
            ("granted", &list(&context.granted)),
            ("allow_force_push", flag(policy.allow_force_push)),
            ("expiry_days", &policy.expiry_days.to_string().into_bytes()),
            ("budget_kib", &budget.unwrap_or_default().into_bytes()),
            ("has_background", found(|findings| findings.has_background)),
            ("has_bare_wildcard", found(|findings| findings.has_bare_wildcard)),
            ("discards_work", found(|findings| findings.discards_work)),
            ("has_calls", found(Findings::needs_the_script)),
            ("launch", context.launch.as_deref().unwrap_or_default().as_bytes()),
            ("turn", context.turn.as_ref().unwrap_or(id).as_bytes()),
            ("kind", self.kind.as_bytes()),
            ("effects", effects.as_bytes()),
            ("operator_command", context.operator_command.as_bytes()),
            ("can_allow", flag(context.can_allow)),
            ("is_sheltered", flag(is_sheltered)),
            ("is_briefed", flag(context.is_briefed)),
            ("confiner", &enclosure.confiner),
            ("writable", &encoded_list(&enclosure.writable)),
            ("provided", &list(&enclosure.provided)),
            ("for_installers", &list(&enclosure.for_installers)),
            ("has_exceptions", flag(enclosure.has_exceptions)),
            ("now", &now.to_string().into_bytes()),
            ("sep", b"\x1f"),
            ("newline_mark", &[NEWLINE_MARK]),
        ];
        let assignments =
            values.map(|(name, value)| [name.as_bytes(), b"=", &quote::word(value)].concat());
        let body = assignments.join(&b' ');
        [b"guard_settings() { ", &body[..], b" newline=$reach_newline; }\n"].concat()
    }
}

/// One path a line. A path with a newline cannot be on a list.
pub fn list(paths: &[PathBuf]) -> Vec<u8> {
    let paths = paths.iter().map(|path| path.as_os_str().as_bytes());
    paths.filter(|path| !path.contains(&b'\n')).collect::<Vec<_>>().join(&b'\n')
}

/// Like [`list`], for paths that the script decodes.
fn encoded_list(paths: &[PathBuf]) -> Vec<u8> {
    let encode = |&byte: &u8| if byte == b'\n' { NEWLINE_MARK } else { byte };
    let encoded = |path: &PathBuf| path.as_os_str().as_bytes().iter().map(encode).collect();
    paths.iter().map(encoded).collect::<Vec<Vec<u8>>>().join(&b'\n')
}

/// The start of a line, without the control characters that separate records and their fields.
fn summary(line: &[u8]) -> Vec<u8> {
    let start = String::from_utf8_lossy(&line[..line.len().min(SUMMARY_BYTES)]);
    start.replace(char::is_control, " ").into_bytes()
}
