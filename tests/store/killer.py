"""Runs one change on copy after copy of an archive, each in a process that is killed one step later than the last.

Usage: killer.py ARCHIVE COPIES ingest|compact|forget [ARGUMENT]. A step is anything that changes the disk.
"""

import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

import verdict_analytics as va
import verdict_analytics.erasure.forget
import verdict_analytics.ingest.run


def die_at(step):
    steps = count()

    def watch(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in ("os.rename", "os.remove")) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


def main(original, copies, method, *arguments):
    sys.dont_write_bytecode = True
    for step in count():
        copy = Path(copies, str(step))
        if Path(original).exists():
            shutil.copytree(original, copy)
        if not (child := os.fork()):
            die_at(step)
            getattr(va.Archive(copy), method)(*arguments)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status != -signal.SIGKILL:
            sys.exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
