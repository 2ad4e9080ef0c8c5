//! Sites at which reach's client may put something of its own in place of a function or a class.
//!
//! Each becomes `globalThis.reachWrap("name", original)`, which gives the original back unless the
//! client has a wrapper of that name. So a bundle need not have them, and a client need not know them.

use swc_ecma_ast::{BinExpr, BinaryOp, CallExpr, Expr};

use super::seam::base_name;
use super::{Candidate, Kind, Site, is_path};

pub(crate) const SWITCH: &str = "globalThis.reachWrap";

/// Functions and classes that are wrapped wherever they are called.
const CALLED: [&str; 16] = [
    "FileMentionProvider",
    "ProcessTerminal",
    "buildAttachedFileNotice",
    "configuredRoots",
    "createGitStatusCache",
    "createRuntimeReadStream",
    "isToolActiveComposed",
    "mergeStdioEnv",
    "parseSkillText",
    "projectRoots",
    "registerApiV1Routes",
    "runAcpServer",
    "runHook",
    "scanCodebase",
    "shortenCwd",
    "statAttachmentFile",
];

/// Node's own functions, and the functions of Kimi's in which they are meant for the workspace.
const CALLED_WITHIN: [(&str, &[&str]); 4] = [
    ("createReadStream", &["handleFsContent"]),
    ("mkdir", &["handleFsMkdir"]),
    ("readdirSync", &["collectFsMentionCandidates", "completeAddDirPath", "getFileSuggestions"]),
    (
        "homedir",
        &[
            "expandHomePath",
            "expandHomePrefix",
            "getDirectoryCompletionParentInput",
            "resolveDirectoryCompletionParent",
        ],
    ),
];

/// The interfaces whose registered class is wrapped.
const SERVICES: [&str; 6] = [
    "IAgentConversationUndoService",
    "IAgentProfileService",
    "IAgentToolExecutorService",
    "IFlagService",
    "IHostFolderBrowser",
    "IWorkspaceService",
];

const CAPABILITY_COMMAND: &str = "runCapabilityCommand";
const SESSION_FOLDER: &str = "sessionFolder";
const COMMAND: &str = "command";

/// The name of every site of this kind.
pub fn wrapped_names() -> impl Iterator<Item = &'static str> {
    let within = CALLED_WITHIN.map(|(name, _)| name);
    let others = [CAPABILITY_COMMAND, SESSION_FOLDER, COMMAND];
    CALLED.into_iter().chain(within).chain(SERVICES).chain(others)
}

fn wrap(name: &str, original: &str) -> String {
    format!(r#"{SWITCH}("{name}", {original})"#)
}

fn wrap_variable(candidate: Candidate, name: &'static str) -> Option<Site> {
    let variable = &candidate.original.as_ident()?.sym;
    Some(candidate.site(Kind::Wrapped, wrap(name, variable)))
}

/// What a call or a `new` names, inside the function called `within`.
pub(super) fn callee(callee: &Expr, within: &str) -> Option<Site> {
    let candidate = Candidate::new(callee, SWITCH);
    let called = base_name(candidate.original)?;
    let here = CALLED_WITHIN.into_iter().filter(|(_, places)| places.contains(&within));
    let name = CALLED.into_iter().chain(here.map(|(name, _)| name)).find(|name| *name == called)?;
    wrap_variable(candidate, name)
}

/// The class in `registerScopedService(scope, Interface, Class, …)`. Its wrapper gets both.
pub(super) fn service(call: &CallExpr) -> Option<Site> {
    let [_, interface, class, ..] = &call.args[..] else { return None };
    if base_name(call.callee.as_expr()?)? != "registerScopedService" {
        return None;
    }
    let name = SERVICES.into_iter().find(|name| base_name(&interface.expr) == Some(name))?;
    let candidate = Candidate::new(&class.expr, SWITCH);
    let (class, id) = (&candidate.original.as_ident()?.sym, &interface.expr.as_ident()?.sym);
    Some(candidate.site(Kind::Wrapped, wrap(name, &format!("{class}, {id}"))))
}

/// The function in `runCommand(ctx.hostProcess, …)`, which sets up the user's desktop add-ons.
pub(super) fn capability_command(call: &CallExpr) -> Option<Site> {
    let candidate = Candidate::new(call.callee.as_expr()?, SWITCH);
    let is_capability = base_name(candidate.original)? == "runCommand"
        && is_path(&call.args.first()?.expr, "ctx.hostProcess");
    is_capability.then(|| wrap_variable(candidate, CAPABILITY_COMMAND))?
}

/// The default in `overrides.cwd ?? (() => process.cwd())`, by which a subcommand finds sessions.
pub(super) fn session_folder(choice: &BinExpr) -> Option<Site> {
    let candidate = Candidate::new(&choice.right, SWITCH);
    let is_default = choice.op == BinaryOp::NullishCoalescing
        && is_path(&choice.left, "overrides.cwd")
        && candidate.original.is_arrow();
    is_default.then(|| candidate.site(Kind::Wrapped, wrap(SESSION_FOLDER, "() => process.cwd()")))
}

/// A template that ends in `kimi -r ${id}`. That command would look in the user's own Kimi home.
pub(super) fn resume_hint(expression: &Expr) -> Option<Site> {
    const LABEL: &str = "To resume this session: ";
    let candidate = Candidate::new(expression, SWITCH);
    let template = candidate.original.as_tpl()?;
    let [.., before, after] = &template.quasis[..] else { return None };
    let resumes = ["kimi -r ", "kimi --resume "].iter().any(|end| before.raw.ends_with(end));
    if !resumes || !after.raw.is_empty() {
        return None;
    }
    let label = if before.raw.contains(LABEL) { format!(" {LABEL}") } else { String::new() };
    let (command, id) =
        (wrap(COMMAND, r#""kimi""#), swc_ecma_codegen::to_code(template.exprs.last()?));
    Some(candidate.site(Kind::Wrapped, format!(r#""{label}" + {command} + " -r " + ({id})"#)))
}
