"""FOLDER-RIGHTS FILE-RIGHTS PATH... -- COMMAND..., as confine.pl with landlock.pl."""

import ctypes
import os
import signal
import struct
import sys

CREATE_RULESET, ADD_RULE, RESTRICT_SELF, SET_NO_NEW_PRIVS = 444, 445, 446, 38
libc = ctypes.CDLL(None, use_errno=True)


def leave(status: int, message: str) -> None:
    os.write(2, os.fsencode("reach: " + message + "\n"))
    os._exit(status)


def checked(result: int, what: str) -> int:
    if result < 0:
        leave(125, "cannot set up the boundary: %s (%s)" % (what, os.strerror(ctypes.get_errno())))
    return result


def confine(on_folders: int, on_files: int, paths: "list[str]") -> None:
    ruleset = libc.syscall(CREATE_RULESET, struct.pack("=Q", on_folders), ctypes.c_size_t(8), 0)
    if ruleset < 0:
        leave(125, "cannot set up the boundary: the kernel has no Landlock, or too old a one")
    for path in filter(os.path.exists, paths):
        rule = struct.pack("=Qi", on_folders if os.path.isdir(path) else on_files, os.open(path, os.O_PATH))
        checked(libc.syscall(ADD_RULE, ruleset, 1, rule, 0), path)
    checked(libc.prctl(SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))), "no new privileges")
    checked(libc.syscall(RESTRICT_SELF, ruleset, 0), "the ruleset")


def main() -> None:
    end = sys.argv.index("--")
    confine(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:end])
    # Python ignores these, and may have set LC_CTYPE. The command should inherit neither.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    with open("/proc/self/environ", "rb") as original:
        pairs = [pair.partition(b"=") for pair in original.read().split(b"\0") if pair]
    command = sys.argv[end + 1 :]
    try:
        os.execvpe(command[0], command, {name: value for name, _, value in pairs if name})
    except FileNotFoundError:
        leave(127, command[0] + ": command not found")
    except OSError as error:
        leave(126, "%s: %s" % (command[0], error.strerror))


main()
