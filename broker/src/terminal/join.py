"""COMMAND...: as join.pl."""

import os
import pty
import signal
import sys

signal.signal(signal.SIGPIPE, signal.SIG_DFL)
status = pty.spawn(sys.argv[1:])
sys.exit(128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))
