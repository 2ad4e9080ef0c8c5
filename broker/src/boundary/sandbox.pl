# PRCTL CONNECT READ-ONLY... --, then the arguments of mounts.pl. With a CONNECT of 0, the network stays.
my ($prctl, $connect) = map $_ + 0, splice @ARGV, 0, 2;
our @closed = map { -l $_ ? do { require Cwd; Cwd::abs_path($_) } : $_ } grep -e, paths;
# MOUNTS
if ($connect) {
  syscall($unshare, 0x40000000) == 0 or fail 'the account may not make a network namespace';
  # A socket in the file system would still lead out, so a seccomp filter fails every connect().
  my $filter = pack '(SCCL)*', 0x20, 0, 0, 0, 0x15, 0, 1, $connect, 6, 0, 0, 0x50001, 6, 0, 0, 0x7fff0000;
  my $program = pack 'S x6 P', 4, $filter;
  syscall($prctl, 22, 2, $program, 0, 0) == 0 or fail "seccomp: $!";
}
# Without CAP_SYS_ADMIN and new privileges, not even root can mount anything again.
syscall($prctl, 24, 21, 0, 0, 0) == 0 && syscall($prctl, 38, 1, 0, 0, 0) == 0 or fail $!;
