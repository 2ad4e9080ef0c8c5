# UNSHARE MOUNT. Makes each path a mount of its own, and every other mount read-only.
# So are the paths in @closed, which sandbox.pl sets.
my ($unshare, $mount) = map $_ + 0, splice @ARGV, 0, 2;
my ($user, $group, $here) = ($>, $) + 0, readlink '/proc/self/cwd');
my ($new_mounts, $new_users, $bind, $recursive, $slave, $remount, $read_only) = (0x20000, 0x10000000, 0x1000, 0x4000, 0x80000, 0x20, 1);
my %kept_flags = (nosuid => 2, nodev => 4, noexec => 8, nosymfollow => 0x100);
sub mount { my ($from, $to, $flags) = @_; syscall($mount, $from, $to, 0, $flags, 0) == 0 }
sub put { open my $file, '>', "/proc/self/$_[0]" or return; syswrite $file, $_[1] }
syscall($unshare, $new_mounts) == 0
  or syscall($unshare, $new_mounts | $new_users) == 0 && put('setgroups', 'deny') && put('uid_map', "$user $user 1") && put('gid_map', "$group $group 1")
  or fail 'the account may not make a mount namespace';
mount 0, '/', $recursive | $slave or fail 'the account may not make a mount namespace';
# A device can be written on a read-only mount too.
my @paths = map s{(?<=.)/$}{}r, grep -e && !-c, paths;
my $is_open = sub { grep $_ eq '/' || index("$_[0]/", "$_/") == 0, @paths };
# Nothing can be renamed from one mount to another, so a path inside another gets none.
for my $path (grep { my $path = $_; !grep $_ ne $path, $is_open->($path) } keys %{{ map { $_, 1 } @paths }}) {
  $path eq '/proc' or mount $path, $path, $bind | $recursive or fail "$path: $!";
}
mount $_, $_, $bind | $recursive or fail "$_: $!" for @closed;
open my $table, '<', '/proc/self/mountinfo' or fail "/proc: $!";
# Of two mounts at one place, the later one counts.
my %options = map +(split ' ')[4, 5], <$table>;
while (my ($place, $options) = each %options) {
  $place =~ s/\\([0-7]{3})/chr oct $1/ge;
  next if $options =~ /^ro\b/ || $is_open->($place) && !grep index("$place/", "$_/") == 0, @closed;
  my $flags = $remount | $bind | $read_only;
  $flags |= $kept_flags{$_} // 0 for split /,/, $options;
  # A mount that is hidden, or that the account cannot reach, is no way in.
  mount 0, $place, $flags or $! == 2 || $! == 13 || $! == 22 || !-w $place or fail "$place: $!";
}
chdir $here;
