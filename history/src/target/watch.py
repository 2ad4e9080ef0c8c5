"""Like watch.pl, for a target without Perl."""

import ctypes
import os
import select
import struct
import sys

ANY_CHANGE, WRITES, REMOVAL = 0xFCE, 0xE, 0x400
listing, linked, guard_folder = map(os.fsencode, sys.argv[1:])
libc = ctypes.CDLL(None)
events = libc.inotify_init1(0)
if libc.inotify_add_watch(events, guard_folder, REMOVAL) < 0:
    sys.exit(1)

rows = (row[:-1].split(b" ", 8) for row in open(listing, "rb") if row.startswith(b"d "))
paths = [path for path in (row[8].replace(b"\036", b"\n") for row in rows) if os.path.lexists(path)]
folders = {libc.inotify_add_watch(events, path, ANY_CHANGE): path for path in paths}
if -1 in folders or len({os.lstat(path).st_dev for path in paths}) != 1:
    sys.exit(1)
busy = set(open(linked, "rb").read().split(b"\n"))
question, answer = (os.open(pipe, os.O_RDWR) for pipe in ("question", "answer"))
if os.fork():
    sys.exit(0)
os.chdir("/")

while events in select.select([events, question], [], [])[0]:
    buffer = os.read(events, 65536)
    while buffer:
        watch, mask, _, length = struct.unpack_from("iIII", buffer)
        name, buffer = buffer[16 : 16 + length].rstrip(b"\0"), buffer[16 + length :]
        if name != b".reach-trash" and (mask & ~WRITES or folders.get(watch, b"") + b"/" + name not in busy):
            sys.exit(0)
os.write(answer, b"unchanged\n")
