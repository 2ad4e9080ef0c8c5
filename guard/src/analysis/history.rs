//! What the earlier commands of a line do to the meaning of later ones. A probe is judged before
//! the line runs, and cannot see that on the disk.

use std::path::PathBuf;

use bstr::ByteSlice;

use super::field::Field;
use super::tools::has_flag;
use crate::rules::{Effect, Rule};

/// How many links and scripts are remembered, which keeps the analysis quick on any line.
pub const MAX_REMEMBERED: usize = 32;

#[derive(Default)]
pub struct History {
    /// An `exit` may have ended the line.
    pub may_have_left: bool,
    /// The last components of the symlinks that were made.
    links: Vec<Field>,
    /// Files that were written from the line's own text.
    pub texts: Vec<(PathBuf, Vec<u8>)>,
}

impl History {
    pub fn note_link(&mut self, arguments: &[Field]) {
        let operands: Vec<_> =
            arguments.iter().filter(|field| !field.bytes.starts_with(b"-")).collect();
        if has_flag(arguments, "s symbolic") && self.links.len() < MAX_REMEMBERED {
            // The link takes the name of the last operand, or that of its source inside it.
            let names = operands.iter().filter_map(|operand| components(&operand.bytes).last());
            self.links.extend(names.take(MAX_REMEMBERED).map(Field::literal));
        }
    }

    /// Whether `command`, in a directory reached by `steps`, may go through a link of the line's.
    pub fn is_through_link<'a>(
        &self,
        command: &[Field],
        mut steps: impl Iterator<Item = &'a [u8]>,
    ) -> bool {
        let is_link = |name: &[u8]| self.links.iter().any(|link| link.bytes == name);
        let spares_target = |name: &str| {
            use Effect::{Links, Moves, Removes, RemovesTrees};
            Rule::for_tool(name)
                .is_some_and(|rule| [Removes, RemovesTrees, Links, Moves].contains(&rule.effect))
        };
        let is_followed = |field: &Field| {
            let mut path = field.bytes.strip_prefix(b"of=").unwrap_or(&field.bytes);
            if spares_target(command[0].text()) {
                path = &path[..path.rfind_byte(b'/').unwrap_or(0)];
            }
            components(path).any(is_link)
        };
        !self.links.is_empty()
            && (steps.any(|step| components(step).any(is_link))
                || command.iter().skip(1).any(is_followed))
    }
}

fn components(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|name| !matches!(name, [] | [b'.'] | [b'.', b'.']))
}
