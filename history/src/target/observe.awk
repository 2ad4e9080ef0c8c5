# Prints the state of each row that it reads, the refs of each `g GIT_DIR`, and who writes which file.
# After the line `sums`, files are summed.

$0 == "sums" { is_summing = 1 }
/^g / { split("", refs); read_refs(substr($0, 3), refs); for (name in refs) print "R" SEP refs[name] SEP substr($0, 3) "//" name }

/^[a-z] [0-7]/ {
  path = path_in($0); split($0, fact, " ")
  if (fact[1] != "f") print "S" SEP plain_state(fact, path) SEP $0
  else { file_row[path] = $0; if (is_summing && fact[5] <= LARGEST_COPY) summed[path] }
}

END {
  sum_files(summed, sums)
  for (path in file_row) {
    split(file_row[path], fact, " ")
    print "S" SEP head_of(fact) " " (path in sums ? sums[path] : "-") " -" SEP file_row[path]
  }
  find_writers(writers)
  for (path in writers) if (path !~ /^\/(dev\/(null|pts|tty|ptmx)|proc|sys)/) print "W" SEP writers[path] SEP first_line_of("/proc/" writers[path] "/comm") SEP path
}
