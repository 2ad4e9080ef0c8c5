//! The values that the script needs for one line.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use reach_history::{Header, Kind, new_id};

use crate::analysis::{Findings, Reach};
use crate::{Policy, quote};

const NEWLINE_MARK: u8 = 0x1e;

pub struct Settings<'a> {
    pub(super) policy: &'a Policy,
    line: &'a [u8],
    pub id: String,
    /// `reading`, `removal`, `line`, or `write` for a file tool.
    pub kind: &'static str,
    findings: Option<&'a Findings>,
}

impl<'a> Settings<'a> {
    pub fn new(policy: &'a Policy, kind: &'static str, line: &'a [u8]) -> Self {
        Self { policy, line, id: new_id(), kind, findings: None }
    }

    pub fn for_line(policy: &'a Policy, line: &'a [u8], findings: &'a Findings) -> Self {
        let kind = match findings.reach {
            Reach::Reads => "reading",
            Reach::Removes => "removal",
            Reach::Writes => "line",
        };
        Self { findings: Some(findings), ..Self::new(policy, kind, line) }
    }

    /// Defines the function `guard_settings`. It is only called in subshells, so that the
    /// script's variables never replace exported ones of the same name.
    pub fn script(&self, folder: &[u8]) -> Vec<u8> {
        let Self { policy, id, .. } = self;
        let flag = |is_set: bool| if is_set { &b"1"[..] } else { b"" };
        let found = |test: fn(&Findings) -> bool| flag(self.findings.is_some_and(test));
        let header = self.header();
        let names_a_database = self.findings.is_some_and(|findings| findings.changes_a_database);
        // Only a checkpoint that is waited for can give a notice of what was destroyed.
        let needs_a_notice = !policy.is_briefed && self.findings.is_some_and(Findings::removes);
        let budget = policy.retention().budget_kib.map(|kib| kib.to_string());
        let is_split = self.findings.is_some_and(|findings| findings.is_split);
        let mut enclosure = policy.enclosure.clone().unwrap_or_default();
        if self.findings.is_some_and(|findings| findings.demands.runs_git) && !is_split {
            enclosure.writable.extend(enclosure.withheld_repository.take());
        }
        let is_sheltered = policy.sheltered_script.is_some() && !is_split;
        let values: [(&str, &[u8]); 32] = [
            ("folder", folder),
            ("id", id.as_bytes()),
            ("header", &header.to_text().into_bytes()),
            ("workspace", policy.workspace.as_os_str().as_bytes()),
            ("home", policy.home.as_os_str().as_bytes()),
            ("tmpdir", &list(policy.tmpdir.as_slice())),
            ("allow_paths", &list(&policy.allow_paths)),
            ("granted", &list(&policy.granted)),
            ("allow_force_push", flag(policy.allow_force_push)),
            ("budget_kib", &budget.unwrap_or_default().into_bytes()),
            ("has_background", found(|findings| findings.has_background)),
            ("has_bare_wildcard", found(|findings| findings.has_bare_wildcard)),
            ("discards_work", found(|findings| findings.discards_work)),
            ("has_calls", found(Findings::needs_the_script)),
            ("launch", policy.launch.as_deref().unwrap_or_default().as_bytes()),
            ("turn", policy.turn.as_ref().unwrap_or(id).as_bytes()),
            ("kind", self.kind.as_bytes()),
            ("effects", &header.effects.join(", ").into_bytes()),
            ("operator_command", policy.operator_command.as_bytes()),
            ("can_allow", flag(policy.can_allow)),
            ("is_sheltered", flag(is_sheltered)),
            ("is_briefed", flag(policy.is_briefed)),
            ("confiner", &enclosure.confiner),
            ("writable", &encoded_list(&enclosure.writable)),
            ("provided", &list(&enclosure.provided)),
            ("for_installers", &list(&enclosure.for_installers)),
            ("has_exceptions", flag(enclosure.has_exceptions)),
            ("may_defer", flag(policy.can_allow && !needs_a_notice)),
            ("has_compressor", found(|findings| findings.has_compressor)),
            (
                "names_a_database",
                &if names_a_database { header.aims.join("/").into_bytes() } else { Vec::new() },
            ),
            (
                "switches_the_work_tree",
                found(|findings| findings.demands.switches_the_work_tree || findings.discards_work),
            ),
            ("appended_to", &list(self.findings.map_or(&[], |findings| &findings.appended_to))),
        ];
        let assignments = values.map(|(name, value)| {
            // The target's shell reads this byte by byte.
            let value = if value.is_empty() { Vec::new() } else { quote::word(value) };
            [name.as_bytes(), b"=", &value].concat()
        });
        let body = assignments.join(&b' ');
        [b"guard_settings() { ", &body[..], b"; }\n"].concat()
    }

    fn header(&self) -> Header {
        let Self { policy, id, findings, .. } = self;
        let command = String::from_utf8_lossy(policy.masked_line.as_deref().unwrap_or(self.line));
        let of_a_file_tool = || command.rsplit(['/', ' ']).take(1).map(str::to_owned).collect();
        Header {
            id: id.clone(),
            launch: policy.launch.clone().unwrap_or_default(),
            turn: policy.turn.as_ref().unwrap_or(id).clone(),
            kind: if self.kind == "write" { Kind::Write } else { Kind::Command },
            operator: policy.operator.clone(),
            retention: Some(policy.retention()),
            effects: findings.iter().flat_map(|it| it.outside_effects.clone()).collect(),
            aims: findings.map_or_else(of_a_file_tool, |findings| findings.aims(&command)),
            command: command.into_owned(),
        }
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
