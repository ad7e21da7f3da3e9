"""What a kill would leave at each step of a change: a copy of the archive, taken just before each write to the disk.

One run gives every copy. The soak in test_soak.py kills real processes.
"""

import os
import shutil
import sys

_listeners = []


def _audit(event, arguments):
    if _listeners and (
        event in ("os.rename", "os.remove") or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
    ):
        listener = _listeners.pop()  # copying writes files too
        try:
            listener()
        finally:
            _listeners.append(listener)


sys.addaudithook(_audit)


def interrupted_copies(lake, change):
    """The last copy is of the finished change."""
    copies = []

    def copy():
        copies.append(lake.with_name(f"copy-{len(copies)}"))
        if lake.exists():
            shutil.copytree(lake, copies[-1])

    _listeners.append(copy)
    try:
        change()
    finally:
        _listeners.clear()
    copy()
    assert len(copies) > 10
    return copies
