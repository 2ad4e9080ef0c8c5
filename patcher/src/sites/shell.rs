//! The sites that choose Kimi's shell.

use swc_ecma_ast::Expr;

use super::{Candidate, Kind, Site, string};

pub(super) const SWITCH: &str = "process.env.KIMI_SHELL_PATH";
const PROBED: [&str; 3] = ["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"];

/// The list of places where Kimi looks for bash.
pub(super) fn probe(expression: &Expr) -> Option<Site> {
    let candidate = Candidate::new(expression, SWITCH);
    let elements = candidate.original.as_array()?.elems.iter().flatten();
    elements.filter_map(|element| string(&element.expr)).eq(PROBED).then(|| {
        let check = include_str!("require-shim.mjs").replace("export default", "");
        candidate.site(
            Kind::ShellProbe,
            format!("[({})({SWITCH})]", check.trim_end().trim_end_matches(';')),
        )
    })
}

/// Where Kimi goes when no candidate passes its own test, as when the shim vanishes just then.
pub(super) fn fallback(expression: &Expr) -> Option<Site> {
    let candidate = Candidate::new(expression, SWITCH);
    (string(candidate.original)? == "/bin/sh")
        .then(|| candidate.site(Kind::ShellFallback, SWITCH.to_owned()))
}
