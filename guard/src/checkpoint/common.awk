# What the awk programs share. They run in the store. The last parameters of a function are its locals.
# gawk 5.2.1 crashes if a function is passed an element that was never set, so none is.
#
# A state is "TYPE MODE OWNER SIZE CONTENT", or empty for nothing. The types are f, l and d, r for
# a git ref, x for regenerable output and o for a folder of git's objects. The content is a blob, a
# link's target or a ref's value, or starts with ? if it is not held.

BEGIN {
  SEP = FS = "\037"; NEWLINE_MARK = "\036"
  GIT = "git --git-dir=git "
  # The project's objects, as mirrored, stand in for blobs that the store would hold twice.
  SEEDED_GIT = "GIT_ALTERNATE_OBJECT_DIRECTORIES=seeds " GIT
  WORKSPACE = ENVIRON["workspace"]
  if ((getline identity < "identity") > 0) { split(identity, ids, " "); MY_USER = ids[1]; MY_OWNER = ids[1] ":" ids[2] }
}

function replace(text, old, new,    done, at) {
  while ((at = index(text, old)) > 0) { done = done substr(text, 1, at - 1) new; text = substr(text, at + length(old)) }
  return done text
}

function for_shell(text) { return "'" replace(replace(text, "'", "'\\''"), NEWLINE_MARK, "\n") "'" }

function for_git(text) {
  if (index(text, "\\") || text ~ "[\"\r\036]") text = replace(replace(replace(replace(text, "\\", "\\\\"), "\"", "\\\""), "\r", "\\r"), NEWLINE_MARK, "\\n")
  return "\"" text "\""
}

function parent(path) { sub("/[^/]*$", "", path); return path }
function name_of(path) { sub(/.*\//, "", path); return path }
function is_under(path, folder) { return index(path "/", folder "/") == 1 }
function shown(path) { return replace(index(path, WORKSPACE "/") == 1 ? substr(path, length(WORKSPACE) + 2) : path, NEWLINE_MARK, "\\n") }

function type_of(state) { return substr(state, 1, 1) }
function part(state, number,    parts) { split(state, parts, " "); return parts[number] }
function content_of(state) { sub(/^[^ ]+ [^ ]+ [^ ]+ [^ ]+ /, "", state); return state }
function is_unheld(state) { return type_of(state) == "f" && content_of(state) ~ /^\?/ }

# An index has two hashes: of its bytes, and of what it means.
function blob_of(state) { return type_of(state) == "f" && !is_unheld(state) ? substr(content_of(state), 1, 40) : "" }

function is_same(one, other) {
  if (one == other) return 1
  return one ~ /^f .*:[0-9a-f]+$/ && !is_unheld(one) && substr(one, length(one) - 40) == substr(other, length(other) - 40)
}

# The part of a path from its git directory on, with a slash first. Empty outside of one.
function git_part(path,    at) {
  if ((at = index(path, "/.git/")) > 0) return substr(path, at + 5)
  at = ENVIRON["common_dir"]
  return at != "" && index(path, at "/") == 1 ? substr(path, length(at) + 1) : ""
}

# What a name is to git: "" nothing, "lock", "refs" (a file that holds some), "aux" (only brought
# back if it is missing), or "git".
function role_of(path, type,    inside) {
  if ((inside = git_part(path)) == "") return ""
  if (type != "d" && inside ~ /(\.lock|\/gc\.(pid|log))$/) return "lock"
  if (type == "r") return inside ~ /\/refs\/(remotes|prefetch)\// ? "aux" : "git"
  if (inside ~ /\/logs\/refs\/stash$/) return "git"
  if (match(inside, /\/(logs|refs|objects|lfs|rr-cache)(\/|$)/)) {
    return substr(inside, RSTART, 6) == "/refs/" && type == "f" && inside !~ /^\/worktrees\// ? "refs" : "aux"
  }
  if (inside ~ /\/packed-refs$/) return "refs"
  return inside ~ /\/(ORIG_HEAD|FETCH_HEAD|AUTO_MERGE|COMMIT_EDITMSG|sharedindex\.[0-9a-f]*)$/ ? "aux" : "git"
}

# The git directory that a ref, or a file of refs, belongs to.
function git_dir_of(path,    inside) {
  inside = git_part(path)
  return match(inside, /\/refs\//) ? substr(path, 1, length(path) - length(inside) + RSTART - 1) : parent(path)
}

# Git in one of the project's repositories, with nothing of the project's set to run.
function project_git(git_dir) {
  return "git --git-dir=" for_shell(git_dir) " --work-tree=. -c core.fsmonitor= -c core.hooksPath=/dev/null "
}

function first_line(command,    line) { command | getline line; close(command); return line }

# A program that speaks to the operator sets SPEAKER. The others' failures are quoted in a refusal.
function fail(message) { print SPEAKER message | "cat >&2"; has_failed = 1; exit 1 }
