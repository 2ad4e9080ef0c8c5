//! The sites that `--files target` needs. Each calls the object that reach's client installs.

use swc_ecma_ast::{CallExpr, Class, ClassMember, Expr, PropName, VarDeclarator};

use super::{Candidate, Kind, Site, is_path, string};

pub(crate) const SWITCH: &str = "globalThis.reachSeam";

const WORKING_DIRECTORY: &str = "workDir";
/// Kimi's tools that act on files.
pub const FILE_TOOLS: [&str; 6] = ["Read", "Write", "Edit", "Glob", "Grep", "ReadMediaFile"];
/// Each service's interface, and the class that implements it on this machine.
const SERVICES: [(&str, &str); 3] = [
    ("IHostFileSystem", "HostFileSystem"),
    ("IHostProcessService", "HostProcessService"),
    ("IHostEnvironment", "HostEnvironmentService"),
];

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    SERVICES
        .into_iter()
        .map(|(interface, _)| interface)
        .chain([WORKING_DIRECTORY])
        .chain(FILE_TOOLS)
}

/// An identifier's name, without the `$1` that the bundler adds to avoid a clash.
pub(super) fn base_name(expression: &Expr) -> Option<&str> {
    expression.unwrap_parens().as_ident()?.sym.split('$').next()
}

/// The class in `registerScopedService(scope, Interface, Class, …)`.
pub(super) fn service(call: &CallExpr) -> Option<Site> {
    let [_, interface, class, ..] = &call.args[..] else { return None };
    if base_name(call.callee.as_expr()?)? != "registerScopedService" {
        return None;
    }
    let candidate = Candidate::new(&class.expr, SWITCH);
    let found = (base_name(&interface.expr)?, base_name(candidate.original)?);
    let (name, _) = SERVICES.into_iter().find(|service| *service == found)?;
    // The variable is rebound too, because some code constructs the class directly.
    let class = &candidate.original.as_ident()?.sym;
    Some(candidate.site(Kind::Seam(name), format!("{class} = {SWITCH}.{name}({class})")))
}

/// The value in `const workDir = process.cwd()`.
pub(super) fn working_directory(declarator: &VarDeclarator) -> Option<Site> {
    if declarator.name.as_ident()?.sym != WORKING_DIRECTORY {
        return None;
    }
    let candidate = Candidate::new(declarator.init.as_ref()?, SWITCH);
    is_path(candidate.original.as_call()?.callee.as_expr()?, "process.cwd")
        .then(|| candidate.site(Kind::Seam(WORKING_DIRECTORY), format!("{SWITCH}.workDir")))
}

/// The `name` of a file tool's class. It lets reach tell the model's requests from Kimi's own.
pub(super) fn file_tool(class: &Class) -> Option<Site> {
    let is = |key: &PropName, name: &str| key.as_ident().is_some_and(|key| key.sym == name);
    class
        .body
        .iter()
        .filter_map(ClassMember::as_method)
        .find(|method| is(&method.key, "resolveExecution"))?;
    let field = class
        .body
        .iter()
        .filter_map(ClassMember::as_class_prop)
        .find(|field| is(&field.key, "name"))?;
    let candidate = Candidate::new(field.value.as_ref()?, SWITCH);
    let name = FILE_TOOLS.into_iter().find(|name| string(candidate.original) == Some(name))?;
    Some(candidate.site(Kind::Seam(name), format!("{SWITCH}.tool(this, \"{name}\")")))
}
