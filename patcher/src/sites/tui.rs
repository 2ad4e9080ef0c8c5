//! Commands of Kimi's TUI that go straight to this machine. A bundle need not have them.

use swc_ecma_ast::CallExpr;

use super::seam::{SWITCH, base_name};
use super::{Candidate, Kind, Site};

/// What `/web` and `/remote-control` call. That server shows this machine's files.
pub(super) fn web_server(call: &CallExpr) -> Option<Site> {
    let candidate = Candidate::new(call.callee.as_expr()?, SWITCH);
    let name = &candidate.original.as_ident()?.sym;
    let replacement = format!("({SWITCH}.isLocal ? {name} : {SWITCH}.refuseServer)");
    (base_name(candidate.original)? == "startServerForeground")
        .then(|| candidate.site(Kind::Seam("web server"), replacement))
}

/// The folder in `/export-md`'s `resolve(….workDir, defaultName)`, which it would create locally.
pub(super) fn export_folder(call: &CallExpr) -> Option<Site> {
    let [folder, name] = &call.args[..] else { return None };
    let candidate = Candidate::new(&folder.expr, SWITCH);
    (base_name(&name.expr)? == "defaultName"
        && candidate.original.as_member()?.prop.is_ident_with("workDir"))
    .then(|| candidate.site(Kind::Seam("export folder"), format!("{SWITCH}.launchDir")))
}
