use crate::Policy;

/// A few lines of Markdown that explain the guard to the model.
pub fn briefing(policy: &Policy) -> String {
    let area = if policy.allow_paths.is_empty() {
        "the workspace"
    } else {
        "the workspace or a directory that the operator allowed"
    };
    let pushes = if policy.allow_force_push { "" } else { "force pushes, " };
    format!(
        "## The guard\n\n\
         - Delete, overwrite and reset as usual. What a command destroys in {area} is kept in a trash \
         first, and a line on stderr says so. The operator restores it with `reach undo` and frees the \
         space with `reach trash purge`.\n\
         - Destroying anything else is refused, temp files aside. So are {pushes}writes to disks and \
         removing `.git` or the trash.\n\
         - A refusal exits 2 with a `BLOCK_` or `ASK_` code and a hint. Follow the hint or ask the \
         operator; do not look for a way around it.\n"
    )
}
