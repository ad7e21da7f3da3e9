"""Requests to an object store, through obstore. No error from here holds a credential or the server's own words."""

import os
import pickle
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import cache
from typing import Any, NamedTuple, TypeVar

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.store.backends.address import Bucket

Item = TypeVar("Item")
Result = TypeVar("Result")

RETRIES = 5  # of one request, over a few seconds
_PARALLEL_REQUESTS = 8
_SETTINGS = ("AWS_", "GOOGLE_", "AZURE_", "SERVICE_ACCOUNT")

_first_user: list[int] = []  # the process that started obstore's threads, which a forked child does not inherit


class StoreError(VerdictAnalyticsError):
    """A request failed. If it was a write, it may still have taken effect."""


class Refused(StoreError):
    """The store answered that it did not carry out the request."""


class Version(NamedTuple):
    """What a conditional request compares: S3 and Azure use the ETag, and Google the version."""

    e_tag: str | None
    version: str | None


class Listed(NamedTuple):
    key: str
    size: int
    modified: float  # seconds since 1970, on the store's clock
    version: Version


def get(place: Bucket, *, up_to: int | None = None) -> tuple[bytes, Listed] | None:
    """An object, or None if there is none. The content of one larger than `up_to` bytes is left empty."""
    return _request(_get, place, up_to)


def get_range(place: Bucket, start: int, end: int, version: Version) -> bytes | None:
    """None if the object is no longer at that version."""
    return _request(_get_range, place, start, end, version)


def put(place: Bucket, content: bytes) -> None:
    _request(_put, place, content, "overwrite")


def put_if(place: Bucket, content: bytes, expected: Version | None) -> Version | None:
    """Write only if the object is at the expected version, or for None, absent. Gives its new version if written."""
    mode = "create" if expected is None else {name: value for name, value in expected._asdict().items() if value}
    return _request(_put, place, content, mode)


def listing(place: Bucket, *, only_some: bool = False) -> list[Listed]:
    """The objects under a prefix, with keys relative to it."""
    return _request(_listing, place, only_some)


def delete(place: Bucket, keys: Iterable[str]) -> None:
    if whole_keys := [place.child(key).key for key in keys]:
        _request(_delete, place, whole_keys)


def in_parallel(request: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    items = list(items)
    if len(items) < 2:
        return [request(item) for item in items]
    with ThreadPoolExecutor(_PARALLEL_REQUESTS) as pool:
        return list(pool.map(request, items))


def settings() -> tuple[tuple[str, str], ...]:
    return tuple(sorted((name, os.environ[name]) for name in os.environ if name.startswith(_SETTINGS)))


def _get(store: Any, key: str, up_to: int | None) -> tuple[bytes, Listed] | None:
    try:
        reply = store.get(key)
    except FileNotFoundError as error:
        if _NO_BUCKET.search(str(error)):
            raise
        return None
    found = _listed(reply.meta, "")
    return (bytes(reply.bytes()) if up_to is None or found.size <= up_to else b""), found


def _get_range(store: Any, key: str, start: int, end: int, version: Version) -> bytes | None:
    from obstore.exceptions import PreconditionError

    try:
        return bytes(store.get(key, options={"range": (start, end), "if_match": version.e_tag}).bytes())
    except (PreconditionError, FileNotFoundError):
        return None


def _put(store: Any, key: str, content: bytes, mode: object) -> Version | None:
    from obstore.exceptions import AlreadyExistsError, PreconditionError

    try:
        reply = store.put(key, content, mode=mode, use_multipart=False)
    except (AlreadyExistsError, PreconditionError):
        if mode == "overwrite":
            raise
        return None
    return Version(reply["e_tag"], reply["version"])


def _listing(store: Any, key: str, only_some: bool) -> list[Listed]:
    pages = store.list(key or None)
    return [_listed(meta, key) for meta in (next(pages, []) if only_some else pages.collect())]


def _delete(store: Any, _key: str, keys: list[str]) -> None:
    try:
        store.delete(keys)
    except FileNotFoundError:  # Google and Azure stop at a key that is already gone
        if len(keys) > 1:
            for key in keys:
                _delete(store, _key, [key])


def _listed(meta: Any, prefix: str) -> Listed:
    key = meta["path"].removeprefix(prefix).lstrip("/")
    return Listed(key, meta["size"], meta["last_modified"].timestamp(), Version(meta["e_tag"], meta["version"]))


def _request(action: Callable[..., Result], place: Bucket, *arguments: object) -> Result:
    if not _first_user:
        _first_user.append(os.getpid())
    if _first_user[0] != os.getpid():
        outcome = _helper(os.getpid(), settings()).request(action, place, arguments)
    else:
        outcome = _attempt(action, place, arguments)
    # Raised here, outside any `except`, so that the store's own error is not attached as the context.
    if isinstance(outcome, VerdictAnalyticsError):
        raise outcome
    return outcome  # type: ignore[no-any-return]


def _attempt(action: Callable[..., Any], place: Bucket, arguments: tuple[object, ...]) -> Any:
    try:
        from obstore.exceptions import BaseError
    except ImportError:
        return VerdictAnalyticsError(f'{place.scheme}:// needs obstore. Install it with: pip install ".[cloud]"')
    resends = RETRIES
    while True:
        try:
            return action(_store(f"{place.scheme}://{place.bucket}", settings(), RETRIES), place.key, *arguments)
        except (BaseError, OSError, ValueError, NotImplementedError) as error:
            # obstore does not send a conditional put again when its connection breaks, as MinIO's do after a refusal.
            # Every caller here can tell its own earlier write from another's.
            if not (resends and _BROKEN_AT_ONCE.search(str(error))):
                return _explained(place, error)
            resends -= 1
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # how obstore reports a key or endpoint that it cannot send
                raise
            return _explained(place, error)


@cache
def _store(url: str, _settings: object, retries: int) -> Any:
    """obstore reads the environment when a client is made, so other settings need another client."""
    from obstore.store import from_url

    return from_url(url, retry_config={"max_retries": retries, "retry_timeout": timedelta(minutes=2)})


_NO_BUCKET = re.compile(r"NoSuchBucket|ContainerNotFound")
_BROKEN_AT_ONCE = re.compile(r"error sending request.*retries: 0,", re.DOTALL)
_STATUS = re.compile(r"non-2xx status code: (\d{3})")
_CODE = re.compile(r"<Code>([A-Za-z]{3,40})</Code>")
_NAMES = {
    "s": "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN and AWS_REGION",
    "g": "GOOGLE_APPLICATION_CREDENTIALS",
    "a": "AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ACCOUNT_KEY",
}


def _explained(place: Bucket, error: BaseException) -> StoreError:
    """A store's reply can repeat the access key and the signature, so only its status and error code are kept."""
    text, where, names = str(error), f"{place.scheme}://{place.bucket}", _NAMES[place.scheme[0]]
    status, code = _STATUS.search(text), _CODE.search(text)
    answer = " ".join(found[1] for found in (status, code) if found)
    if _NO_BUCKET.search(text):
        return Refused(f"The bucket {where} does not exist. Check its name and the endpoint, or create it.")
    if re.match(r"40[13]|400 (Authorization|Expired|InvalidToken)", answer):
        return Refused(f"{where} refused access ({answer}). Check {names}, and what those credentials may do there.")
    if answer.startswith("501") or isinstance(error, NotImplementedError):
        return Refused(no_conditional_put(place))
    if "without LOCATION" in text:
        return Refused(f"{where} is in another region. Set AWS_REGION to the bucket's region.")
    if status:
        kind = Refused if answer.startswith("4") else StoreError
        return kind(f"{where} answered with an error ({answer}). Check the store, and run this again.")
    if "builder error" in text:
        return Refused(f"The endpoint for {where} is not usable. Give a whole URL; http:// needs AWS_ALLOW_HTTP=true.")
    if re.search(r"/api/token|/computeMetadata|/metadata/identity|[Cc]redential", text):
        return Refused(f"No usable credentials were found for {where}. Set {names}.")
    if "HTTP error" in text:
        return StoreError(f"{where} does not answer. Check the network and the endpoint, and run this again.")
    return StoreError(f"A request for {place} failed ({type(error).__name__}). Check the endpoint and {names}.")


def no_conditional_put(place: Bucket) -> str:
    return (
        f"The store behind {place} does not honour conditional writes (If-Match and If-None-Match), so two writers "
        "could overwrite each other's commits. Upgrade the store, or keep the archive in a folder."
    )


class _Helper:
    """A new process that makes the requests of a forked one, where obstore would hang. It ends when its pipe closes."""

    def __init__(self) -> None:
        command = [sys.executable, "-c", f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as m; m._serve()"]
        self._process: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._turn = threading.Lock()

    def request(self, *request: object) -> Any:
        with self._turn:
            self._process.stdin.write(pickle.dumps(request))
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)


@cache
def _helper(_process: int, _settings: object) -> _Helper:
    return _Helper()


def _serve() -> None:
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        sys.stdout.buffer.write(pickle.dumps(_attempt(*pickle.load(sys.stdin.buffer))))
        sys.stdout.buffer.flush()
