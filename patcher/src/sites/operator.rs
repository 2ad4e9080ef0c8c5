//! The sites that tell reach what the operator does. Each is on with or without a target.

use std::fmt;

use swc_ecma_ast::{CallExpr, ClassMethod, Expr, NewExpr};

use super::seam::base_name;
use super::{Candidate, Kind, Site};

pub(super) const SWITCH: &str = "globalThis.reachOperator";

/// Something that a launch can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// Each prompt begins a turn, and brings the model news from reach.
    Turns,
    /// `/undo` offers to rewind the files.
    RewindOnUndo,
    /// The running reach answers `!reach …`.
    ShellCommands,
    /// The TUI shows reach's news, such as a broken link.
    News,
}

impl Feature {
    pub const ALL: [Self; 4] = [Self::Turns, Self::RewindOnUndo, Self::ShellCommands, Self::News];

    pub(crate) fn works(self, sites: &[Site]) -> bool {
        let own: Vec<_> = sites.iter().filter(|site| site.kind == Kind::Operator(self)).collect();
        let is_patched = !own.is_empty() && own.iter().all(|site| site.is_patched);
        // Only a prompt that began a turn can be rewound.
        is_patched && (self != Self::RewindOnUndo || Self::Turns.works(sites))
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Turns => "a turn for each prompt",
            Self::RewindOnUndo => "rewinding with /undo",
            Self::ShellCommands => "`!reach` commands",
            Self::News => "reach's notices in the TUI",
        })
    }
}

/// The service in `this.runPromptSubmitHook(context)`, which Kimi awaits before a prompt runs.
pub(super) fn prompt(call: &CallExpr) -> Option<Site> {
    let candidate = Candidate::new(receiver(call, "runPromptSubmitHook")?, SWITCH);
    if !candidate.original.is_this() || call.args.len() != 1 {
        return None;
    }
    let replacement = format!("{SWITCH}.hooks(this, {})", if_defined("IAgentScopeContext"));
    Some(candidate.site(Kind::Operator(Feature::Turns), replacement))
}

/// The function in `undoByCount(host, count)`, which both `/undo N` and its picker call.
pub(super) fn undo(call: &CallExpr) -> Option<Site> {
    let candidate = Candidate::new(call.callee.as_expr()?, SWITCH);
    if base_name(candidate.original)? != "undoByCount" || call.args.len() != 2 {
        return None;
    }
    let function = &candidate.original.as_ident()?.sym;
    let replacement = format!("{SWITCH}.undo({function}, {})", if_defined("ChoicePickerComponent"));
    Some(candidate.site(Kind::Operator(Feature::RewindOnUndo), replacement))
}

/// Only the keyboard leads to this method. Kimi's other shell calls must never become sites,
/// because reach takes what arrives there as the operator's word.
pub(super) fn is_shell_mode(method: &ClassMethod) -> bool {
    method.key.as_ident().is_some_and(|key| key.sym == "runShellCommandFromInput")
}

/// The session in shell mode's `session.runShellCommand(line, options)`.
pub(super) fn shell_line(call: &CallExpr) -> Option<Site> {
    let candidate = Candidate::new(receiver(call, "runShellCommand")?, SWITCH);
    let session = &candidate.original.as_ident()?.sym;
    let replacement = format!("{SWITCH}.shell({session}, this)");
    Some(candidate.site(Kind::Operator(Feature::ShellCommands), replacement))
}

/// The class in `new KimiTUI(…)`.
pub(super) fn screen(new: &NewExpr) -> Option<Site> {
    let candidate = Candidate::new(&new.callee, SWITCH);
    let class = &candidate.original.as_ident()?.sym;
    let replacement = format!("{SWITCH}.tui({class})");
    (base_name(candidate.original)? == "KimiTUI")
        .then(|| candidate.site(Kind::Operator(Feature::News), replacement))
}

/// One of the bundle's variables, or null. The client can do without each.
fn if_defined(name: &str) -> String {
    format!(r#"typeof {name} === "undefined" ? null : {name}"#)
}

/// The object in `object.method(…)`.
fn receiver<'a>(call: &'a CallExpr, method: &str) -> Option<&'a Expr> {
    let member = call.callee.as_expr()?.as_member()?;
    member.prop.is_ident_with(method).then_some(&*member.obj)
}
