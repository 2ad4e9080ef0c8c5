# PRCTL FOLDER-RIGHTS FILE-RIGHTS PATH... -- COMMAND...
# 444, 445 and 446 create a Landlock ruleset, add a rule to it and enforce it.
my ($prctl, $on_folders, $on_files) = splice @ARGV, 0, 3;
sub fail { print STDERR "reach: cannot set up the boundary: $_[0]\n"; exit 125 }
my $handled = pack 'Q', $on_folders;
my $ruleset = syscall 444, $handled, 8, 0;
fail "the kernel has no Landlock, or one that cannot stop truncation ($!)" if $ruleset < 0;
while ((my $path = shift @ARGV) ne '--') {
  # With O_PATH.
  sysopen my $place, $path, 010000000 or next;
  my $rule = pack 'Ql', -d $place ? $on_folders : $on_files, fileno $place;
  syscall(445, $ruleset, 1, $rule, 0) == 0 or fail "$path: $!";
}
# 38 is PR_SET_NO_NEW_PRIVS.
syscall($prctl + 0, 38, 1, 0, 0, 0) == 0 && syscall(446, $ruleset, 0) == 0 or fail $!;
delete $ENV{PERL_BADLANG};
exec { $ARGV[0] } @ARGV;
print STDERR "reach: $ARGV[0]: ", $! == 2 ? 'command not found' : $!, "\n";
exit($! == 2 ? 127 : 126);
