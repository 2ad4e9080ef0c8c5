use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::analysis::{Demands, Findings, Probe, Reach, analyse, analyse_as};
use crate::reason::BLOCK_BOUNDARY;
use crate::report::Refused;
use crate::rewrite;
use crate::runtime::{self, MAX_ARGUMENT_BYTES, Settings};
use crate::{Enclosure, Policy, Refusal, quote};

const MAX_PREFLIGHT_PROBES: usize = 32;

/// What to do with a command line.
#[derive(Debug)]
pub enum Plan {
    /// Run it as it is.
    Untouched,
    /// Print the message and exit 2.
    Refuse(Refusal),
    /// Run it through [`Guarded::argv`].
    Guarded(Guarded),
}

/// A line that runs between two checkpoints, and is judged meanwhile if a rule applies to it.
#[derive(Debug)]
pub struct Guarded {
    line: Vec<u8>,
    findings: Box<Findings>,
    policy: Box<Policy>,
}

/// Judges `line`, which starts in `cwd`, by its text. It touches no file and never panics. Only a
/// line that provably changes no file is left untouched.
pub fn plan(line: &[u8], cwd: &Path, policy: &Policy) -> Plan {
    let enclose = |findings: Findings| {
        let (Some(enclosure), mut demands) = (&policy.enclosure, findings.demands.clone()) else {
            return Ok(findings);
        };
        demands.may_have_functions |= !policy.through.is_empty();
        match enclosure.has_exceptions && demands.calls_for_a_split() {
            true => analyse_as(line, cwd, policy, Some(&demands)),
            false => refusal_inside(enclosure, &demands).map_or(Ok(findings), Err),
        }
    };
    let findings = match analyse(line, cwd, policy) {
        Ok(findings) if findings.reach == Reach::Reads && !findings.needs_the_script() => {
            return Plan::Untouched;
        }
        findings => findings.and_then(enclose),
    };
    match findings {
        Err(refused) => Plan::Refuse(refused.explain(policy)),
        Ok(findings) => Plan::Guarded(Guarded {
            line: line.to_vec(),
            findings: findings.into(),
            policy: policy.clone().into(),
        }),
    }
}

/// For a line that runs inside as a whole.
fn refusal_inside(enclosure: &Enclosure, demands: &Demands) -> Option<Refused> {
    let subject = match demands {
        Demands { moves_a_worktree_outside: true, .. } => "a worktree outside the workspace",
        Demands { switches_the_work_tree: true, .. } if enclosure.withheld_repository.is_some() => {
            "the repository's files above the workspace"
        }
        _ => return None,
    };
    Some(Refused::new(&BLOCK_BOUNDARY, subject))
}

/// What `line` asks of a boundary.
pub fn demands(line: &[u8], cwd: &Path, policy: &Policy) -> Demands {
    analyse(line, cwd, policy).map(|findings| findings.demands).unwrap_or_default()
}

impl Guarded {
    /// Whether there is more to it than the checkpoints.
    pub fn is_judged(&self) -> bool {
        self.findings.needs_the_script()
    }

    /// Whether the line's shell runs outside the boundary, with [`Demands::freed`].
    pub fn is_split(&self) -> bool {
        self.findings.is_split
    }

    /// Runs the line as `shell -c LINE bash` would, as one new entry, and reports on descriptor 9.
    pub fn argv(&self, armed: &Path, shell: &Path) -> Vec<OsString> {
        let plain = [
            shell.as_os_str(),
            "-c".as_ref(),
            std::ffi::OsStr::from_bytes(&self.line),
            "bash".as_ref(),
        ];
        self.argv_around(armed, shell, &plain.map(Into::into))
    }

    /// Like [`Self::argv`]. `plain` is how the line would run unguarded, which it does between the
    /// checkpoints if no rule applies to it.
    pub fn argv_around(&self, armed: &Path, shell: &Path, plain: &[OsString]) -> Vec<OsString> {
        let settings = Settings::for_line(&self.policy, &self.line, &self.findings);
        let command = match self.is_judged() {
            true => {
                let line = self.rewritten(armed, &settings.id);
                [as_bytes(&self.policy.through), in_shell(shell, &line)].concat()
            }
            false => as_bytes(plain),
        };
        let is_enclosed = self.policy.enclosure.is_some() && !self.is_split();
        let start = if is_enclosed { "guard_confine usual" } else { "exec" };
        let first = [self.preflight(), runtime::list(&self.findings.paths_outside), start.into()];
        let arguments: Vec<_> = first.iter().chain(&command).map(Vec::as_slice).collect();
        runtime::around_line(armed, &settings, &arguments)
    }

    fn rewritten(&self, folder: &Path, id: &str) -> Vec<u8> {
        let path = |name: &str| folder.join(name).into_os_string().into_encoded_bytes();
        let line = rewrite::apply(&self.line, &self.findings.edits, &path(id), &path("jobs"));
        [b"echo $$ $PPID >", &quote::word(&path(&format!("{id}.pid")))[..], b"; ", &line].concat()
    }

    /// Judges what is known already, so that a refusal comes before any of the line runs.
    fn preflight(&self) -> Vec<u8> {
        let findings = &self.findings;
        let certain = || findings.probes.iter().filter(|probe| probe.is_certain);
        let unguarded = || certain().filter(|probe| probe.is_unguarded);
        // A lone command is judged when it starts, which is early enough.
        let is_lone = findings.commands <= 1 && findings.probes.len() <= 1;
        if is_lone && !findings.has_background && unguarded().next().is_none() {
            return Vec::new();
        }
        let looks = certain().filter_map(Probe::script).take(MAX_PREFLIGHT_PROBES);
        let copies = unguarded().filter_map(Probe::script).take(MAX_PREFLIGHT_PROBES);
        let mut preflight = Vec::new();
        for script in looks.chain(copies.map(|script| [&b"intent=copy\n"[..], &script].concat())) {
            if preflight.len() + script.len() <= MAX_ARGUMENT_BYTES {
                preflight.extend(script);
            }
        }
        preflight
    }
}

fn as_bytes(words: &[OsString]) -> Vec<Vec<u8>> {
    words.iter().map(|word| word.as_bytes().to_vec()).collect()
}

/// A line that has outgrown one argument is put together again by the shell.
fn in_shell(shell: &Path, line: &[u8]) -> Vec<Vec<u8>> {
    let chunks: Vec<_> = line.chunks(MAX_ARGUMENT_BYTES).collect();
    let joined: String = (1..=chunks.len()).map(|number| format!("${{{number}}}")).collect();
    let joiner = format!("eval \"set --; {joined}\"");
    let mut words = vec![shell.as_os_str().as_bytes(), b"-c"];
    match chunks.len() {
        1 => words.extend([line, b"bash"]),
        _ => words.extend([joiner.as_bytes(), b"bash"].into_iter().chain(chunks)),
    }
    words.into_iter().map(<[u8]>::to_vec).collect()
}
