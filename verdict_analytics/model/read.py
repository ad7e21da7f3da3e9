"""From a document's bytes to a model."""

from pathlib import Path, PurePath

from verdict_analytics.model.build import BOM, ModelError
from verdict_analytics.model.dmn import read_dmn
from verdict_analytics.model.elements import Format, Model
from verdict_analytics.model.vdj import read_vdj
from verdict_analytics.paths import read_bytes

__all__ = ["MAX_BYTES", "ModelError", "is_vdj", "read_model", "read_model_file"]

MAX_BYTES = 32 * 2**20

_FORMATS: dict[str, Format] = {".json": "vdj", ".vdj": "vdj", ".dmn": "dmn", ".xml": "dmn"}
_VDJ_KEYS = ("vdj", "decisions", "business_knowledge_models", "decision_services", "input_data")


def read_model(data: bytes, filename: str) -> Model:
    """Read DMN XML or VDJ. The file name settles the format where it can, and is the model's id of last resort."""
    if len(data) > MAX_BYTES:
        raise ModelError(filename, None, f"larger than the {MAX_BYTES >> 20} MB that a model may be. Split the model.")
    body = data.removeprefix(BOM).lstrip()
    if not body:
        raise ModelError(filename, None, "the file is empty. Name a DMN XML or VDJ model.")
    try:
        data.decode()
    except UnicodeDecodeError as error:
        reason = "not UTF-8, the only encoding that Verdict reads. Save the model as UTF-8."
        raise ModelError(filename, data.count(b"\n", 0, error.start) + 1, reason) from None
    looks_like: Format = "vdj" if body.startswith((b"{", b"[")) else "dmn"
    if (format_named(filename) or looks_like) == "vdj":
        if body.startswith(b"<"):
            raise ModelError(filename, 1, "this is XML, but its name says VDJ. Rename it to end in .dmn.")
        return read_vdj(data, filename)
    if looks_like == "vdj":
        raise ModelError(filename, 1, "this is JSON, but its name says DMN XML. Rename it to end in .vdj.")
    return read_dmn(data, filename)


def format_named(filename: str) -> Format | None:
    return _FORMATS.get(PurePath(filename).suffix.lower())


def read_model_file(path: str | Path) -> Model:
    try:
        data = read_bytes(path, MAX_BYTES + 1)
    except OSError as error:
        reason = f"cannot be read ({error.strerror}). Give the path of a .dmn or .vdj file."
        raise ModelError(str(path), None, reason) from None
    return read_model(data, str(path))


def is_vdj(value: object) -> bool:
    """Whether a parsed JSON value is meant as a model. The format requires no field, so the reader cannot tell."""
    return isinstance(value, dict) and any(key in value for key in _VDJ_KEYS)
