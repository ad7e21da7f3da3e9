"""Telling a path from a URL."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from verdict_analytics.errors import VerdictAnalyticsError

_SCHEMES = ("s3", "s3a", "gs", "az", "abfs", "abfss")
# One slash is enough, because `Path` turns two into one. One letter is a Windows drive.
_URL = re.compile(r"\s*([a-z][a-z0-9+.-]+):[/\\]+(.*)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Bucket:
    """A key, or the keys under a prefix, in an object store."""

    scheme: str
    bucket: str
    key: str = ""

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2] or self.bucket

    def child(self, relative: str) -> "Bucket":
        return Bucket(self.scheme, self.bucket, f"{self.key}/{relative}".strip("/"))

    def __str__(self) -> str:
        return f"{self.scheme}://{self.bucket}/{self.key}".rstrip("/")


Location = Path | Bucket


def parse(given: str | os.PathLike[str] | Bucket) -> Location:
    """A bucket for a URL, and otherwise the path as it was given."""
    if isinstance(given, Bucket):
        return given
    if not (url := _URL.fullmatch(os.fspath(given))):
        return Path(given)
    scheme, rest = url[1].lower(), url[2].replace(os.sep, "/")
    if scheme == "file":
        rest = unquote(rest.removeprefix("localhost/"))
        return Path(rest if os.name == "nt" else f"/{rest}")
    # None of these messages repeats the URL, which may hold a password or a signature.
    if scheme not in _SCHEMES:
        raise VerdictAnalyticsError(
            f"Unknown kind of location {scheme}://. Give a local path, or a URL that starts with s3://, gs:// or az://."
        )
    bucket, *folders = [each for each in rest.split("/") if each] or [""]
    if ":" in bucket or ("@" in bucket and not scheme.startswith("abfs")) or re.search(r"\?[\w-]+=", rest):
        raise VerdictAnalyticsError(
            f"Give the location as {scheme}://bucket/prefix, with no keys, host or options in it. Those come from the "
            "provider's environment variables, such as AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL."
        )
    if not re.fullmatch(r"\w[\w.@-]*", bucket, re.ASCII) or {".", ".."} & set(folders):
        raise VerdictAnalyticsError(f"Give the location as {scheme}://bucket/prefix, with no . or .. in it.")
    return Bucket(scheme, bucket, "/".join(folders))
