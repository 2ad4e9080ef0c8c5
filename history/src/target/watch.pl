# Watches the folders of a listing, until one changes, the guard's folder goes or it is asked.
use strict;
use Config;

my ($listing, $linked, $guard_folder) = @ARGV;
my %calls = (x86_64 => [294, 254], aarch64 => [26, 27], riscv64 => [26, 27], i686 => [332, 292], arm => [360, 317]);
my ($start, $add_watch) = @{ $calls{ (split /-/, $Config{archname})[0] } or exit 1 };
my ($ANY_CHANGE, $WRITES, $REMOVAL) = (0xfce, 0xe, 0x400);
open my $events, '<&=', syscall($start, 0) or exit 1;
syscall($add_watch, fileno $events, $guard_folder, $REMOVAL) > 0 or exit 1;

my (%folders, %is_busy, $device);
open my $rows, '<', $listing or exit 1;
while (<$rows>) {
    my ($folder) = /^d (?:\S+ ){7}(.*)/ or next;
    $folder =~ tr/\036/\n/;
    my @facts = lstat $folder or next;
    my $watch = syscall($add_watch, fileno $events, $folder, $ANY_CHANGE);
    exit 1 if $watch < 0 || $facts[0] != ($device //= $facts[0]);
    $folders{$watch} = $folder;
}
if (open my $paths, '<', $linked) { chomp, $is_busy{$_} = 1 while <$paths> }
open my $question, '+<', 'question' or exit 1;
open my $answer, '+<', 'answer' or exit 1;
exit(0) if fork // exit 1;
chdir '/';

while (1) {
    my $ready = '';
    vec($ready, fileno $_, 1) = 1 for $events, $question;
    select($ready, undef, undef, undef) > 0 or exit;
    last unless vec($ready, fileno $events, 1);
    sysread($events, my $buffer, 65536) or exit;
    while (my ($watch, $mask, undef, $length) = unpack 'lLLL', $buffer) {
        my $name = unpack 'x16 Z*', substr($buffer, 0, 16 + $length, '');
        exit unless $name eq '.reach-trash' || !($mask & ~$WRITES) && $is_busy{"$folders{$watch}/$name"};
    }
}
syswrite $answer, "unchanged\n";
