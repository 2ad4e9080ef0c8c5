# What the awk programs share. The last parameters of a function are its locals. gawk 5.2.1 crashes
# if a function is passed an element that was never set, so none is.
#
# A row is what `choose_lister` describes. A state is "TYPE MODE OWNER SIZE INODE TIME SUM REST", or
# empty for nothing; docs/formats.md explains its words.

BEGIN { SEP = "\037"; NEWLINE_MARK = "\036"; LARGEST_COPY = 256 * 1048576; LONGEST_COMMAND = 60000; srand(); NOW = srand() }

function replace(text, old, new,    done, at) {
  while ((at = index(text, old)) > 0) { done = done substr(text, 1, at - 1) new; text = substr(text, at + length(old)) }
  return done text
}

function decoded(path) { return replace(path, NEWLINE_MARK, "\n") }
function for_shell(text) { return "'" decoded(replace(text, "'", "'\\''")) "'" }
function parent(path) { sub("/[^/]*$", "", path); return path }
function is_under(path, folder) { return index(path "/", folder "/") == 1 }
function first_line(command,    line) { command | getline line; close(command); return line }
function first_line_of(file,    line) { getline line < file; close(file); return line }
function is_readable(file,    line, status) { status = (getline line < file); close(file); return status >= 0 }
function fail(message) { print message | "cat >&2"; has_failed = 1; exit 1 }

function path_in(row) { match(row, /^[^ ]+ [^ ]+ [^ ]+ [^ ]+ [^ ]+ [^ ]+ [^ ]+ [^ ]+ /); return substr(row, RLENGTH + 1) }
function word(state, number,    words) { split(state, words, " "); return words[number] }
function rest_of(state) { match(state, /^[^ ]+ [^ ]+ [^ ]+ [^ ]+ [^ ]+ [^ ]+ [^ ]+ /); return substr(state, RLENGTH + 1) }
function head_of(fact) { return fact[1] " " fact[2] " " fact[3] " " fact[5] " " fact[6] " " fact[7] }

function may_read(fact,    mode, owner, digit) {
  mode = substr("000" fact[2], length(fact[2]) + 1)
  if (mode ~ (fact[1] == "d" ? "^[57][57][57]$" : "^[4-7][4-7][4-7]$")) return 1
  if (MY_USER == "") { MY_USER = first_line("id -u"); MY_GROUPS = " " first_line("id -G") " " }
  split(fact[3], owner, ":")
  digit = substr(mode, owner[1] == MY_USER ? 1 : index(MY_GROUPS, " " owner[2] " ") ? 2 : 3, 1)
  return MY_USER == "0" || digit ~ (fact[1] == "d" ? "[57]" : "[4-7]")
}

# For anything but a file.
function plain_state(fact, path,    target) {
  if (fact[1] == "x") return head_of(fact) " - -"
  if (fact[1] == "d" || fact[1] == "p") return fact[1] " " fact[2] " " fact[3] " 0 0 0 " (may_read(fact) ? "-" : "closed") " -"
  if (fact[1] != "l") return ""
  target = first_line("readlink " for_shell(path) " 2>/dev/null | tr '\\n' '\\036'")
  return target == "" ? "" : "l 777 " fact[3] " 0 0 0 - " replace(replace(substr(target, 1, length(target) - 1), "%", "%25"), SEP, "%1F")
}

function is_git_dir(folder) { return folder !~ /\/refs\/remotes\// && first_line_of(decoded(folder) "/HEAD") ~ /^(ref: refs\/|[0-9a-f]+$)/ }

# Fills `sums` for the `files` that can be read. An index is summed by what it means, since git
# rewrites it whenever it looks at the work tree.
function sum_files(files, sums,    file, words, sum) {
  for (file in files) {
    if (file ~ /\/index$/ && is_git_dir(parent(file)) && (sum = sum_index(parent(file))) != "") sums[file] = sum
    else if (file !~ /[\\\036\r]/) { if (length(words = words " " for_shell(file)) > LONGEST_COMMAND) { sum_batch(words, sums); words = "" } }
    else if ((sum = word(first_line("exec 2>/dev/null; $reach_sum <" for_shell(file)), 1)) != "") sums[file] = sum
  }
  if (words != "") sum_batch(words, sums)
}

function sum_batch(words, sums,    command, line) {
  command = "exec $reach_sum" words " 2>/dev/null"
  while ((command | getline line) > 0) sums[substr(line, index(line, " /") + 1)] = substr(line, 1, index(line, " ") - 1)
  close(command)
}

function sum_index(git_dir,    sum) {
  sum = first_line("exec 2>/dev/null; cd / && names=$(" git_in(git_dir) "--work-tree=. ls-files -s -v) && printf %s \"${names:+$names\n}\" | git hash-object --stdin")
  return sum == "" ? "" : "i" sum
}

# Git in one of the project's repositories, with nothing of the project's set to run.
function git_in(git_dir) { return "git --git-dir=" for_shell(git_dir) " -c core.fsmonitor= -c core.hooksPath=/dev/null " }

# Fills `refs` with values by name. It stays empty if git cannot read them.
function read_refs(git_dir, refs,    command, line, field, is_whole) {
  command = "sh -c \"$reach_refs\" sh " for_shell(git_dir) " 2>/dev/null"
  while ((command | getline line) > 0) {
    split(line, field, " ")
    if (line == "end") is_whole = 1
    else if (field[1] == "HEAD" || field[1] == "stashes") refs[field[1] == "HEAD" ? "HEAD" : "refs/stash"] = substr(line, length(field[1]) + 2)
    else if (line ~ /^refs\// && line !~ /^refs\/reach\//) refs[field[1]] = field[3] != "" ? "ref: " field[3] : field[2]
  }
  close(command)
  if (!is_whole) split("", refs)
}

# Fills `writers` with a process for each path that is open for writing, as far as /proc shows that.
function find_writers(writers,    command, line, process, at) {
  command = "exec ls -ln /proc/self/fd /proc/[0-9]*/fd 2>/dev/null"
  while ((command | getline line) > 0) {
    if (line ~ /^\/proc\/.*:$/) process = parent(substr(line, 7))
    else if (line ~ /^l.w/ && (at = index(line, " -> /")) > 0) writers[substr(line, at + 4)] = process
  }
  close(command)
}
