# Puts the content of the `unread` files into the store, and completes their states.

# Returns the reason that the root is too large, or nothing.
function store_blobs(    path, count, bytes, hashes) {
  for (path in unread) { count++; bytes += unread[path] }
  if (IS_FIRST && bytes > (ROOT == WORKSPACE ? MOST_BYTES : MOST_BYTES_ELSEWHERE)) return sprintf("it holds %d MiB", bytes / 1048576)
  mirror_objects()
  if (count > 100 || bytes > 4 * 1048576) {
    drop_known_blobs()
    drop_what_does_not_fit()
  }
  hash_files("-w", unread, hashes)
  for (path in hashes) { complete(path, hashes[path]); written_count++; written_kib += 4 + unread[path] / 1024 }
  return ""
}

# Not with `sub`: mawk keeps each replacement in a list, and searches all of that on every call.
function complete(path, blob) {
  new[path] = substr(new[path], 1, index(new[path], "?") - 1) blob (path in meaning ? ":" meaning[path] : "")
}

# Git stops at a file that has vanished or keeps changing. That one stays unheld, and the rest go on.
function hash_files(option, paths, hashes,    path, list, count, done, at, command, line, complaint, attempts) {
  for (path in paths) list[++count] = path
  while (done < count) {
    for (at = done + 1; at <= count; at++) print for_git(absolute(list[at])) > "asked"
    close("asked")
    command = GIT "hash-object --no-filters --stdin-paths " option " <asked 2>&1"
    complaint = ""
    while ((command | getline line) > 0) if (length(line) == 40 && line !~ /[^0-9a-f]/) hashes[list[++done]] = line; else complaint = complaint line
    close(command)
    if (done == count) break
    if (complaint !~ /could not open|unstable|short read|^$|Unable to hash/ || complaint ~ /No space|quota/) fail(complaint)
    if (complaint ~ /could not open/ || ++attempts[done] == 3) still_recent[list[++done]]
  }
}

# Most of a project is in its own repository already.
function drop_known_blobs(    hashes, path, command, line, known) {
  hash_files("", unread, hashes)
  printf "" > "asked"
  for (path in unread) if (path in hashes) print hashes[path] > "asked"; else delete unread[path]
  close("asked")
  command = SEEDED_GIT "cat-file --batch-check='%(objectname)' <asked 2>/dev/null"
  while ((command | getline line) > 0) known[line]
  close(command)
  for (path in hashes) if (hashes[path] in known) { complete(path, hashes[path]); delete unread[path] }
}

# One checkpoint may use the budget, or half of the free space. The largest files go without.
function drop_what_does_not_fit(    fields, room, limit, path, bytes) {
  room = fields[split(first_line("df -Pk . | sed 1d"), fields, " ") - 2] * 512
  if (room > ENVIRON["reach_budget"] * 1024) room = ENVIRON["reach_budget"] * 1024
  for (limit = LARGEST_FILE; ; limit /= 2) {
    bytes = 0
    for (path in unread) if (unread[path] > limit) delete unread[path]; else bytes += unread[path]
    if (bytes <= room || limit < 65536) return
  }
}

function mirror_objects(    folder) {
  for (folder in mirrored) {
    if (system("sh -c \"$reach_mirror\" sh keep " for_shell(folder) mirrored[folder]) != 0) fail("cannot keep " folder)
    if (mirrored[folder] ~ /pack/) written_kib += 1024
  }
}
