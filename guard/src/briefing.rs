use crate::Policy;

/// A few lines of Markdown that explain the guard to the model. `gaps` are the lines that [`crate::gaps`] printed.
pub fn briefing(policy: &Policy, gaps: &[String]) -> String {
    let area = if policy.allow_paths.is_empty() {
        "the workspace"
    } else {
        "the workspace or a directory that the operator allowed"
    };
    let pushes = match policy.allow_force_push {
        true => "",
        false => "force pushes (except `--force-with-lease` on a branch that is not the default), ",
    };
    let gaps: String = gaps.iter().map(|gap| format!("- An exception: {gap}\n")).collect();
    format!(
        "## The guard\n\n\
         - Delete, overwrite and reset as usual. Checkpoints record what any command changes in {area}, \
         apart from regenerable output such as an installed node_modules. The operator can take that back with \
         `reach undo` and `reach rewind`. What you delete takes up space until they run `reach trash purge`.\n\
         {gaps}\
         - Elsewhere you may create things, and change or remove what you created. Destroying anything \
         else with a common tool is refused, temp files aside. So are {pushes}writes to disks and \
         removing `.git`.\n\
         - What a script does elsewhere, and pushes, services and databases, cannot be taken back.\n\
         - A refusal exits 2 with a `BLOCK_` or `ASK_` code and a hint. If the hint names a `reach … allow` \
         command, ask the operator to run exactly that; you cannot. Do not look for a way around it.\n"
    )
}
