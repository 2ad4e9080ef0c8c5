//! The boundary on this machine, where `reach-shim --confine LANDLOCK-VERSION PATH... -- COMMAND...` draws it.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;

use reach_base::TRANSPORT_FAILURE;

use super::CANNOT_SET_UP;

pub const FLAG: &str = "--confine";

/// `words` follow the flag. Returns only on a failure, with the exit status for it.
pub fn confine_and_run(mut words: impl Iterator<Item = OsString>) -> u8 {
    let stops_truncation = words.next().is_none_or(|version| version != "2");
    let writable: Vec<_> = words.by_ref().take_while(|word| word != "--").collect();
    let program = words.next().unwrap_or_default();
    let (status, problem) = match confine(&writable, stops_truncation) {
        Err(error) => (TRANSPORT_FAILURE, format!("{CANNOT_SET_UP}{error}")),
        Ok(()) => {
            let error = std::process::Command::new(&program).args(words).exec();
            let status = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
            (status, format!("{}: {error}", program.display()))
        }
    };
    let _ = writeln!(io::stderr(), "reach: {problem}");
    status
}

#[cfg(target_os = "linux")]
fn confine(writable: &[OsString], stops_truncation: bool) -> Result<(), landlock::RulesetError> {
    use landlock::{
        ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
        path_beneath_rules,
    };
    let changes = AccessFs::from_write(if stops_truncation { ABI::V3 } else { ABI::V2 });
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let ruleset = ruleset.handle_access(changes)?.create()?;
    ruleset.add_rules(path_beneath_rules(writable, changes))?.restrict_self().map(drop)
}

#[cfg(not(target_os = "linux"))]
fn confine(_writable: &[OsString], _stops_truncation: bool) -> Result<(), &'static str> {
    Err("only Linux has Landlock")
}
