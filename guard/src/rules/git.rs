//! Git's verbs that can discard work. Within a checkpoint it only matters where they act.

use super::Effect::*;
use super::{Options, Rule};

pub(super) const OWN_OPTIONS: Options =
    Options::new("Cc", "git-dir: work-tree: namespace: config-env: super-prefix: attr-source:");

const FORCE: Options = Options::new("", "force=f dry-run=n");

/// In the examples `{}` is tracked and has an edit, beside an untracked file, a stash and the
/// unmerged branch `side` and tag `marked`.
pub(super) const VERBS: &[Rule] = &[
    Rule {
        with: "hard merge keep",
        destroys: &["git -C {dir} reset -q --har", "git -c a.b=c --no-pager -C {dir} reset --hard"],
        spares: &["git -C {dir} reset -q --soft"],
        ..Rule::new("reset", DiscardsFiles, Options::new("", "hard merge keep"))
    },
    Rule {
        destroys: &["git -C {dir} checkout -qf", "git -C {dir} checkout HEAD data"],
        spares: &["git -C {dir} checkout -qb f"],
        ..Rule::new(
            "checkout",
            ChecksOut,
            Options::new("bB", "force=f patch=f pathspec-from-file=f: orphan=b:"),
        )
    },
    Rule {
        with: "f C",
        destroys: &["git -C {dir} switch -q --discard side", "git -C {dir} switch -qC side"],
        spares: &["git -C {dir} switch -qcf"],
        ..Rule::new(
            "switch",
            ChecksOut,
            Options::new("cC", "force=f discard-changes=f force-create=C: create=c:"),
        )
    },
    Rule {
        destroys: &["git -C {dir} restore -SWs HEAD data"],
        spares: &["git -C {dir} restore --staged data"],
        ..Rule::new(
            "restore",
            DiscardsNamedFiles,
            Options::new("s", "source=s: staged=S worktree=W"),
        )
    },
    Rule {
        unless: "cached n",
        destroys: &["git -C {dir} rm -qf data"],
        spares: &["git -C {dir} rm -qf --cached data"],
        ..Rule::new("rm", DiscardsNamedFiles, Options::new("", "cached dry-run=n"))
    },
    Rule { with: "f", unless: "n", ..Rule::new("mv checkout-index", DiscardsNamedFiles, FORCE) },
    Rule {
        unless: "n",
        destroys: &["git -C {dir} clean -qffd", "git -C {dir} clean -e -n --force"],
        spares: &["git -C {dir} clean -fn"],
        ..Rule::new("clean", DiscardsUntracked, Options::new("e", "dry-run=n exclude=e:"))
    },
    Rule {
        with: "u",
        destroys: &["git -C {dir} read-tree --reset -u HEAD"],
        ..Rule::new("read-tree", DiscardsFiles, Options::NONE)
    },
    Rule { with: "R", ..Rule::new("apply", DiscardsFiles, Options::new("p", "reverse=R")) },
    Rule {
        with: "abort onto",
        ..Rule::new(
            "rebase merge cherry-pick revert am",
            DiscardsFiles,
            Options::new("m", "abort onto:"),
        )
    },
    Rule { with: "f", actions: "foreach", ..Rule::new("submodule", DiscardsFiles, FORCE) },
    Rule {
        with: "D f M C",
        destroys: &["git -C {dir} branch -qD side", "git -C {dir} branch --delete --force side"],
        spares: &["git -C {dir} branch -a"],
        ..Rule::new("branch", MovesRefs, Options::new("u", "force=f format: sort:"))
    },
    Rule {
        with: "d f",
        destroys: &["git -C {dir} tag --del marked"],
        spares: &["git -C {dir} tag -am -d new"],
        ..Rule::new("tag", MovesRefs, Options::new("mFu", "delete=d force=f message=m: format:"))
    },
    Rule {
        actions: "drop clear",
        destroys: &["git -C {dir} stash drop -q"],
        spares: &["git -C {dir} stash list"],
        ..Rule::new("stash", MovesRefs, Options::new("m", "message=m:"))
    },
    Rule { with: "f", actions: "+*", unless: "n", ..Rule::new("fetch", MovesRefs, FORCE) },
    Rule {
        destroys: &["git -C {dir} update-ref -d refs/heads/side"],
        ..Rule::new("update-ref filter-branch", MovesRefs, Options::NONE)
    },
    Rule { actions: "remove", ..Rule::new("worktree", RemovesWorktree, Options::NONE) },
    Rule { actions: "expire delete", unless: "n", ..Rule::new("reflog", ErasesHistory, FORCE) },
    Rule { unless: "n analyze", ..Rule::new("filter-repo", ErasesHistory, FORCE) },
    Rule {
        with: "output",
        destroys: &["git diff --output {} HEAD HEAD"],
        ..Rule::new("diff log show", WritesValueOf("output"), Options::new("", "output:"))
    },
    Rule {
        with: "o",
        destroys: &["git archive -o {} HEAD HEAD:absent || :"],
        ..Rule::new("archive", WritesValueOf("o"), Options::new("o", "output=o:"))
    },
    Rule {
        with: "f d force-with-lease mirror prune",
        actions: "+* :*",
        unless: "n",
        ..Rule::new(
            "push",
            Pushes,
            Options::new(
                "o",
                "force=f force-with-lease force-if-includes delete=d mirror prune dry-run=n \
                 push-option=o: repo: receive-pack: exec:",
            ),
        )
    },
];
