//! Finds sites. A new kind needs a function that recognises it, and a call from the visitor.

pub(crate) mod operator;
pub(crate) mod seam;
mod shell;
mod tui;
pub(crate) mod wrapped;

use std::ops::Range;

use swc_common::Spanned;
use swc_ecma_ast::{
    ArrowExpr, BinExpr, CallExpr, Class, ClassMethod, Expr, FnDecl, Function, Lit, MemberProp,
    NewExpr, VarDeclarator,
};
use swc_ecma_visit::{Visit, VisitWith};

use crate::{Feature, Unsupported, parse};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    ShellProbe,
    ShellFallback,
    /// A call of reach's client. `--files target` needs those in [`seam::names`].
    Seam(&'static str),
    /// Tells reach what the operator does. A launch works without these.
    Operator(Feature),
    /// Lets the client replace a function or a class. A launch works without these too.
    Wrapped,
}

impl Kind {
    /// The expression that turns a patched site on.
    pub fn switch(self) -> &'static str {
        match self {
            Self::ShellProbe | Self::ShellFallback => shell::SWITCH,
            Self::Seam(_) => seam::SWITCH,
            Self::Operator(_) => operator::SWITCH,
            Self::Wrapped => wrapped::SWITCH,
        }
    }
}

pub(crate) struct Site {
    pub kind: Kind,
    pub range: Range<usize>,
    /// The top-level statement around it.
    pub statement: Range<usize>,
    pub is_patched: bool,
    /// JavaScript for the value that it has while its switch is on.
    pub replacement: String,
}

/// An expression that may be a site, seen through its patch if it has one.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    original: &'a Expr,
    is_patched: bool,
}

impl<'a> Candidate<'a> {
    fn new(expression: &'a Expr, switch: &str) -> Self {
        match expression.unwrap_parens() {
            Expr::Cond(choice) if is_path(&choice.test, switch) => {
                Self { original: choice.alt.unwrap_parens(), is_patched: true }
            }
            original => Self { original, is_patched: false },
        }
    }

    fn site(self, kind: Kind, replacement: String) -> Site {
        let range = parse::range(self.original.span());
        Site { kind, range, statement: 0..0, is_patched: self.is_patched, replacement }
    }
}

pub(crate) fn find(source: &str) -> Result<Vec<Site>, Unsupported> {
    let mut sites = Vec::new();
    parse::each_statement(source, |item| {
        let mut finder = Finder::default();
        finder.in_function(|finder| item.visit_with(finder));
        let statement = parse::range(item.span());
        sites.extend(
            finder.sites.into_iter().map(|site| Site { statement: statement.clone(), ..site }),
        );
    })?;
    Ok(sites)
}

#[derive(Default)]
struct Finder {
    sites: Vec<Site>,
    /// The shell sites of the function being visited.
    shell_sites: Vec<Site>,
    /// Whether the method being visited is the one that runs what is typed after `!`.
    in_shell_mode: bool,
    /// The name of the function or method being visited.
    within: String,
}

impl Finder {
    fn named(&mut self, name: &str, visit: impl FnOnce(&mut Self)) {
        let base_name = name.split('$').next().unwrap_or_default();
        let outer = std::mem::replace(&mut self.within, base_name.to_owned());
        visit(self);
        self.within = outer;
    }

    /// `"/bin/sh"` is a site only in a function that has a probe.
    fn in_function(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::take(&mut self.shell_sites);
        visit(self);
        let inner = std::mem::replace(&mut self.shell_sites, outer);
        if inner.iter().any(|site| site.kind == Kind::ShellProbe) {
            self.sites.extend(inner);
        }
    }
}

impl Visit for Finder {
    fn visit_expr(&mut self, expression: &Expr) {
        if let Some(site) = wrapped::resume_hint(expression) {
            return self.sites.push(site);
        }
        match shell::probe(expression).or_else(|| shell::fallback(expression)) {
            Some(site) => self.shell_sites.push(site),
            None => expression.visit_children_with(self),
        }
    }

    fn visit_function(&mut self, function: &Function) {
        self.in_function(|finder| function.visit_children_with(finder));
    }

    fn visit_arrow_expr(&mut self, function: &ArrowExpr) {
        self.in_function(|finder| function.visit_children_with(finder));
    }

    fn visit_call_expr(&mut self, call: &CallExpr) {
        let anywhere = [
            seam::service,
            tui::web_server,
            tui::export_folder,
            operator::prompt,
            operator::undo,
            wrapped::service,
            wrapped::capability_command,
        ];
        self.sites.extend(anywhere.iter().find_map(|site| site(call)));
        let callee = call.callee.as_expr();
        self.sites.extend(callee.and_then(|callee| wrapped::callee(callee, &self.within)));
        if self.in_shell_mode {
            self.sites.extend(operator::shell_line(call));
        }
        call.visit_children_with(self);
    }

    fn visit_class_method(&mut self, method: &ClassMethod) {
        let outer = std::mem::replace(&mut self.in_shell_mode, operator::is_shell_mode(method));
        let name = method.key.as_ident().map_or("", |key| &key.sym);
        self.named(name, |finder| method.visit_children_with(finder));
        self.in_shell_mode = outer;
    }

    fn visit_fn_decl(&mut self, function: &FnDecl) {
        self.named(&function.ident.sym, |finder| function.visit_children_with(finder));
    }

    fn visit_new_expr(&mut self, new: &NewExpr) {
        self.sites.extend(wrapped::callee(&new.callee, &self.within));
        self.sites.extend(operator::screen(new));
        new.visit_children_with(self);
    }

    fn visit_bin_expr(&mut self, choice: &BinExpr) {
        self.sites.extend(wrapped::session_folder(choice));
        choice.visit_children_with(self);
    }

    fn visit_var_declarator(&mut self, declarator: &VarDeclarator) {
        self.sites.extend(seam::working_directory(declarator));
        declarator.visit_children_with(self);
    }

    fn visit_class(&mut self, class: &Class) {
        self.sites.extend(seam::file_tool(class));
        class.visit_children_with(self);
    }
}

/// Whether `expression` is a chain of names such as `process.env.HOME`.
fn is_path(expression: &Expr, path: &str) -> bool {
    match (expression.unwrap_parens(), path.rsplit_once('.')) {
        (Expr::Ident(name), None) => name.sym == path,
        (Expr::Member(member), Some((object, last))) => {
            matches!(&member.prop, MemberProp::Ident(name) if name.sym == last)
                && is_path(&member.obj, object)
        }
        _ => false,
    }
}

/// The value of a string, in any kind of quotes.
fn string(expression: &Expr) -> Option<&str> {
    match expression.unwrap_parens() {
        Expr::Lit(Lit::Str(literal)) => literal.value.as_str(),
        Expr::Tpl(template) if template.exprs.is_empty() => {
            template.quasis.first()?.cooked.as_ref()?.as_str()
        }
        _ => None,
    }
}
