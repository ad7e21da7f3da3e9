"""The objects in a bucket that a URL names: one object, everything under a prefix, or the matches of a glob."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase

from verdict_analytics.store.backends import client
from verdict_analytics.store.backends.address import Bucket

_GLOB = re.compile(r"[*?\[]")


def objects_at(place: Bucket) -> dict[Bucket, client.Listed]:
    if place.key and (one := client.get(place, up_to=0)):
        return {place: one[1]}
    found = {place.child(each.key): each for each in client.listing(place)}
    if not found and (glob := _GLOB.search(place.key)):
        folder = replace(place, key=place.key[: glob.start()].rpartition("/")[0])
        pattern = place.key.removeprefix(folder.key).strip("/").split("/")
        found = {folder.child(e.key): e for e in client.listing(folder) if _matches(e.key.split("/"), pattern)}
    # Consoles mark a folder with an empty object, which is listed under the folder's name but cannot be read by it.
    empty = [each for each in found if not found[each].size]
    for each, readable in zip(empty, client.in_parallel(client.get, empty), strict=True):
        if not readable:
            del found[each]
    return found


def _matches(steps: list[str], pattern: list[str]) -> bool:
    """As on disk: `*` stays within a folder, `**` crosses any number, and a matched folder brings all it holds."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches(steps[skipped:], pattern[1:]) for skipped in range(len(steps) + 1))
    return bool(steps) and fnmatchcase(steps[0], pattern[0]) and _matches(steps[1:], pattern[1:])
