# shellcheck shell=sh
# PERL-TEXT PYTHON-TEXT COMMAND...: runs the command on a new terminal.
reach_perl=$1 reach_python=$2
shift 2
if [ -d /proc/self ] && [ -c /dev/pts/ptmx ] && command -v perl >/dev/null; then PERL_BADLANG=0 exec perl -e "$reach_perl" -- "$@"; fi
if command -v python3 >/dev/null; then exec python3 -ISc "$reach_python" "$@"; fi
echo 'reach: a terminal needs Perl or Python 3 on the target, so the command did not run. Run it without one.' >&2
exit 126
