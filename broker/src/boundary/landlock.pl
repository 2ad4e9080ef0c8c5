# PRCTL FOLDER-RIGHTS FILE-RIGHTS. 444, 445 and 446 create a ruleset, add a rule to it and enforce it.
my ($prctl, $on_folders, $on_files) = splice @ARGV, 0, 3;
my $handled = pack "Q", $on_folders;
my $ruleset = syscall 444, $handled, 8, 0;
fail "the kernel has no Landlock, or too old a one" if $ruleset < 0;
for my $path (paths) {
  # With O_PATH.
  sysopen my $place, $path, 010000000 or next;
  my $rule = pack "Ql", -d $place ? $on_folders : $on_files, fileno $place;
  syscall(445, $ruleset, 1, $rule, 0) == 0 or fail "$path: $!";
}
# 38 is PR_SET_NO_NEW_PRIVS.
syscall($prctl + 0, 38, 1, 0, 0, 0) == 0 && syscall(446, $ruleset, 0) == 0 or fail $!;
