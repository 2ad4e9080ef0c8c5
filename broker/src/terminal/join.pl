# COMMAND...: runs it on a new terminal, which it joins to stdin and stdout. The numbers are Linux's.
sub fail { print STDERR "reach: cannot open a terminal, so the command did not run: $!\n"; exit 126 }
my ($unlock, $number, $size) = (pack('i', 0), pack('i', 0), pack('S4', 24, 80, 0, 0));
# With O_RDWR and O_NOCTTY. Then come TIOCSPTLCK, TIOCGPTN and TIOCSWINSZ.
sysopen(my $near, '/dev/ptmx', 0402) or fail;
ioctl($near, 0x40045431, $unlock) && ioctl($near, 0x80045430, $number) && ioctl($near, 0x5414, $size) or fail;
sysopen(my $far, '/dev/pts/' . unpack('i', $number), 0402) or fail;
defined(my $child = fork) or fail;
if (!$child) {
  require POSIX;
  POSIX::setsid();
  # TIOCSCTTY.
  ioctl($far, 0x540e, 0) && open(STDIN, '<&', $far) && open(STDOUT, '>&', $far) && open(STDERR, '>&', $far) or fail;
  delete $ENV{PERL_BADLANG};
  exec { $ARGV[0] } @ARGV or fail;
}
close $far;
$SIG{$_} = sub { kill 'TERM', -$child } for qw(HUP INT TERM);
# F_SETFL with O_NONBLOCK: a command that does not read must still be heard.
fcntl $near, 4, 04000;
my ($has_input, $typed, $status) = (1, '');
while (1) {
  $status = $? if !defined $status && waitpid($child, 1) > 0;
  my ($readable, $writable) = ('', '');
  vec($readable, fileno $near, 1) = 1;
  vec($readable, 0, 1) = $has_input && $typed eq '' ? 1 : 0;
  vec($writable, fileno $near, 1) = $typed ne '' ? 1 : 0;
  next if select($readable, $writable, undef, defined $status ? 0 : 0.1) < 0;
  if (vec $readable, fileno $near, 1) {
    sysread($near, my $output, 65536) or last;
    substr($output, 0, syswrite(STDOUT, $output) // last, '') while $output ne '';
  } elsif (defined $status) { last }
  substr($typed, 0, syswrite($near, $typed) // 0, '') if vec $writable, fileno $near, 1;
  $has_input = sysread STDIN, $typed, 4096 if vec $readable, 0, 1;
}
$status //= do { waitpid $child, 0; $? };
exit($status & 127 ? 128 + ($status & 127) : $status >> 8);
