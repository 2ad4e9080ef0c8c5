"""Asks the guard before an inline script destroys a file. Python loads this as sitecustomize."""

import os
import sys

# Annotations are strings, so that an old Python gets as far as the version check.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

ENTRY = os.environ.pop("REACH_GUARD_ENTRY")
FOLDER = os.path.dirname(ENTRY)
# The workspace, if a checkpoint holds all of it.
HELD = os.environ.pop("REACH_GUARD_HELD")
# The script is the model's own, whether it is inline or in a file that the line wrote.
MAIN = vars(sys.modules["__main__"])
# Modules that act for their caller. Any other library minds its own files.
HELPERS = {"os", "shutil", "pathlib", "subprocess", "codecs", "gzip"}


def ask(*arguments: str, **options: "Any") -> None:
    import subprocess

    if subprocess.call(["/bin/sh", ENTRY] + list(arguments), **options) != 0:
        sys.stdout.flush()
        os._exit(2)


def ask_unless_held(command: str, *paths: str) -> None:
    places = [os.path.realpath(path) + "/" for path in paths] + [os.path.realpath(os.path.dirname(path)) + "/" for path in paths]
    is_inside = all(place.startswith(HELD + "/") and "/.git/" not in place and "/.reach-trash/" not in place for place in places)
    if not (HELD and is_inside and HELD + "/" not in places[: len(paths)]):
        ask("--before", *command.split(), *paths)


def is_inline(frame: "FrameType | None") -> bool:
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in HELPERS:
        if frame.f_code.co_name.startswith("_rmtree"):
            return False  # The whole tree was judged when rmtree began.
        frame = frame.f_back
    return frame is not None and (frame.f_code.co_filename in ("<string>", "<stdin>") or frame.f_globals is MAIN)


def name(given: "str | bytes | os.PathLike[str]", directory: "int | None" = None) -> str:
    path = os.fsdecode(given)
    if directory is None or directory == -1 or os.path.isabs(path):
        return path
    return os.path.join(os.path.realpath("/dev/fd/%d" % directory), path)


def audit(event: str, arguments: "tuple[Any, ...]") -> None:
    if event not in EVENTS or not is_inline(sys._getframe().f_back):
        return
    first = arguments[0]
    if event == "shutil.rmtree":
        ask_unless_held("rm -r --", name(*arguments))
    elif event == "os.remove":
        ask_unless_held("rm --", name(*arguments))
    elif event == "os.rename":
        ask_unless_held("mv -T --", name(first, arguments[2]), name(arguments[1], arguments[3]))
    elif event == "os.system":
        ask("--before", "sh", "-c", name(first))
    elif event == "subprocess.Popen":
        ask("--before", *map(name, arguments[1]), cwd=arguments[2])
    elif not isinstance(first, int) and (event == "os.truncate" or arguments[2] & os.O_TRUNC) and os.path.exists(first):
        ask_unless_held(">", name(first))


EVENTS = {"shutil.rmtree", "os.remove", "os.rename", "os.system", "subprocess.Popen", "os.truncate", "open"}


def step_aside() -> None:
    """Leaves the path and the environment as they were, and loads the real sitecustomize."""
    sys.path[:] = [place for place in sys.path if place != FOLDER]
    _, had_path, rest = os.environ.pop("PYTHONPATH").partition(":")
    if had_path:
        os.environ["PYTHONPATH"] = rest
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = this


if sys.version_info < (3, 8, 2):
    ask("--unwatchable", "an inline script for a Python before 3.8.2")
sys.addaudithook(audit)
step_aside()
