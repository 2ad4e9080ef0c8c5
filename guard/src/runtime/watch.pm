# Asks the guard before an inline script deletes a file. Perl loads this with -M.
package ReachGuard;
use strict;

my $entry = delete $ENV{REACH_GUARD_ENTRY};
delete $ENV{REACH_GUARD_HELD};

sub ask {
    local ($?, $!);
    CORE::system('/bin/sh', $entry, '--before', @_) == 0 or exit 2;
}

*CORE::GLOBAL::unlink = sub {
    my @paths = @_ ? @_ : ($_);
    ask('rm', '--', @paths);
    CORE::unlink(@paths);
};

*CORE::GLOBAL::system = sub {
    ask(@_ == 1 ? ('sh', '-c', @_) : @_);
    CORE::system(@_);
};

1;
