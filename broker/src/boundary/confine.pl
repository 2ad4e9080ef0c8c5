# NUMBER... PATH... -- COMMAND...: lets the command write only in those paths.
# landlock.pl or mounts.pl takes the place of the line that says so, and reads the numbers.
# Single quotes are avoided, since each level of quoting on the way makes four bytes of one.
sub fail { print STDERR "reach: cannot set up the boundary: $_[0]\n"; exit 125 }
sub paths { my @paths; push @paths, shift @ARGV until $ARGV[0] eq "--"; shift @ARGV; @paths }
# METHOD
delete $ENV{PERL_BADLANG};
exec { $ARGV[0] } @ARGV;
print STDERR "reach: $ARGV[0]: ", $! == 2 ? "command not found" : $!, "\n";
exit($! == 2 ? 127 : 126);
