//! Why a line is refused. The static pass and the run-time script both take their words from here.

use crate::quote;

/// In a hint, the start of a command for the operator.
const COMMAND: &str = "`reach ";

#[derive(Debug)]
pub struct Reason {
    pub code: &'static str,
    pub problem: &'static str,
    pub hint: &'static str,
}

impl Reason {
    /// The hint, whose commands start with `operator_command` so that they work as printed.
    pub fn hint_with(&self, operator_command: &str) -> String {
        self.hint.replace(COMMAND, &format!("`{operator_command} "))
    }
}

/// `BLOCK_BACKUP_FAILED` where the cause is known.
const DISK_FULL: Reason = Reason {
    code: "BLOCK_BACKUP_FAILED:full",
    problem: "the disk is full, so this cannot be kept first.",
    hint: "Free some space with a line of nothing but `rm`, aimed at temp files or regenerable output such as node_modules. The operator frees more with `reach trash purge`.",
};

/// Defines `explain`, which sets `$problem` and `$hint` for a code.
pub fn explanations() -> String {
    let arm = |reason: &Reason| {
        let pieces: Vec<_> = reason.hint.split(COMMAND).map(quote::text).collect();
        let hint = pieces.join("'`'\"$operator_command \"");
        format!("{}) problem={} hint={hint} ;;\n", reason.code, quote::text(reason.problem))
    };
    let arms: String = ALL.iter().chain([&DISK_FULL]).map(arm).collect();
    format!("explain() {{ case $1 in\n{arms}esac; }}\n")
}

macro_rules! reasons {
    ($($code:ident: $problem:literal, $hint:literal;)*) => {
        $(pub const $code: Reason = Reason { code: stringify!($code), problem: $problem, hint: $hint };)*
        pub const ALL: &[Reason] = &[$($code),*];
    };
}

reasons! {
    ASK_TOO_LARGE: "a backup would copy more than 1 GiB.",
        "Write to a new name, or work on fewer files at a time. Except under the hook, a plain `rm` of the old data needs no copy. Otherwise ask the operator, who can run the command or use --guard off.";
    ASK_UNRECOVERABLE: "this discards work that the guard cannot record.",
        "No checkpoint can hold this repository. Run the git command inside each submodule by itself, or ask the operator to run it.";
    ASK_NEEDS_ROOT: "keeping and restoring this needs root, and sudo does not give the guard that without a password.",
        "It could not be undone. Ask the operator, who can run the command or use --guard off.";
    BLOCK_OUTSIDE: "this is outside the workspace, where nothing can be undone.",
        "Stay inside the workspace, and check for an empty variable or a symlink.";
    BLOCK_HOME: "the home directory and its .ssh are protected.",
        "Name the files you mean inside the workspace, and check for an empty variable. Anything else is for the operator to do.";
    BLOCK_SYSTEM: "this is part of the system.",
        "Check for an empty variable.";
    BLOCK_TEMP_ROOT: "other programs use this temp folder too.",
        "Remove only the files that you made there, by name.";
    BLOCK_WORKSPACE: "this is the workspace itself, an allowed directory, or holds one of them.",
        "Name the files or folders inside it instead.";
    BLOCK_GIT_DIR: "this would damage the repository or its history.",
        "Leave .git and the reflog to git's everyday commands, or ask the operator. Stale *.lock files may be removed.";
    BLOCK_TRASH: "this belongs to the guard, which needs it to undo commands.",
        "Leave it out. The operator frees the space with `reach trash purge`.";
    BLOCK_FORCE_PUSH: "a force push can destroy commits on the remote.",
        "Push without force or to a new branch, or use --force-with-lease on a branch that is not the remote's default. The operator can permit it with `reach allow --force-push`, or start with --allow-force-push.";
    BLOCK_REMOTE_DELETE: "this deletes branches or tags on the remote.",
        "Leave them in place. The operator can permit it with `reach allow --force-push`, or start with --allow-force-push.";
    BLOCK_SELF_APPROVAL: "only the operator can allow things.",
        "Tell the operator what you need and why, and go on once they have run the command themselves.";
    BLOCK_DEVICE: "this writes to a disk or replaces a device.",
        "Work on an image file inside the workspace, or ask the operator to do it.";
    BLOCK_BOUNDARY: "git would stop halfway, because the boundary does not let it write there.",
        "Ask the operator to run the command, or to allow the folder that holds all of it with `reach allow PATH`.";
    BLOCK_UNDETERMINED: "the guard cannot tell what this would destroy.",
        "Restate it as a plain command with the paths written out, such as `rm -r path`. If it depends on a link or an archive that the line makes, run that part first.";
    BLOCK_BACKUP_FAILED: "this could not be kept first.",
        "Check free space and permissions. The operator frees space with `reach trash purge`.";
    BLOCK_GUARD_FAILED: "the guard itself failed.",
        "Try once more, then tell the operator, who can run `reach doctor` or use --guard off.";
    BLOCK_TOO_COMPLEX: "the line is beyond the guard's limits.",
        "Split it into smaller commands.";
    BLOCK_BAD_PAYLOAD: "the hook cannot read its input.",
        "Tell the operator. The hook expects a PreToolUse payload with tool_name, cwd and tool_input.command.";
    BLOCK_DIALECT_UNKNOWN: "the guard reads only POSIX shells.",
        "The operator can unset AGENT_GUARD_DIALECT, or set it to posix.";
    BLOCK_TIMEOUT: "the backup did not finish before the hook's deadline.",
        "Work on fewer files at a time, or ask the operator to run the command.";
}
