//! The swc parser and printer, behind byte offsets.

use std::ops::Range;

use swc_common::{BytePos, Span, Spanned};
use swc_ecma_ast::{EsVersion, ModuleItem};
use swc_ecma_parser::unstable::Token;
use swc_ecma_parser::{Context, EsSyntax, Lexer, Parser, StringInput, Syntax};

use crate::Unsupported;

/// swc reserves position 0.
const FIRST: u32 = 1;

pub(crate) fn range(span: Span) -> Range<usize> {
    span.lo.0.saturating_sub(FIRST) as usize..span.hi.0.saturating_sub(FIRST) as usize
}

fn parser(source: &str) -> Result<Parser<Lexer<'_>>, Unsupported> {
    let end = u32::try_from(source.len() + FIRST as usize).map_err(|_| Unsupported::NotText)?;
    let input = StringInput::new(source, BytePos(FIRST), BytePos(end));
    let syntax = EsSyntax {
        import_attributes: true,
        explicit_resource_management: true,
        ..Default::default()
    };
    let mut parser =
        Parser::new_from(Lexer::new(Syntax::Es(syntax), EsVersion::latest(), input, None));
    parser.set_ctx(parser.ctx() | Context::Module);
    parser.allow_module_syntax();
    Ok(parser)
}

fn syntax_error(source: &str, error: &swc_ecma_parser::error::Error) -> Unsupported {
    let before = source.bytes().take(range(error.span()).start);
    let message = error.kind().msg().chars().filter(|c| !c.is_control()).take(120).collect();
    Unsupported::Syntax { line: 1 + before.filter(|&byte| byte == b'\n').count(), message }
}

/// Gives `visit` one top-level statement at a time. A whole tree would take 270 MB.
pub(crate) fn each_statement(
    source: &str,
    mut visit: impl FnMut(&ModuleItem),
) -> Result<(), Unsupported> {
    let mut parser = parser(source)?;
    parser.parse_shebang().map_err(|error| syntax_error(source, &error))?;
    while parser.input().cur() != Token::Eof {
        visit(&parser.parse_module_item().map_err(|error| syntax_error(source, &error))?);
    }
    parser.take_errors().first().map_or(Ok(()), |error| Err(syntax_error(source, error)))
}

/// Builds the node that `template` describes, and prints it.
pub(crate) fn print_expression(template: &str) -> Result<String, Unsupported> {
    let node = parser(template)?.parse_expr().map_err(|error| syntax_error(template, &error))?;
    Ok(swc_ecma_codegen::to_code(&node))
}
