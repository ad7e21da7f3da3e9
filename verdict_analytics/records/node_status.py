"""Whether a node ran.

When one decision fails, Verdict still writes nodes for the decisions that it had not started. They have no output, no
error and no duration. A decision that gave null faster than the clock ticks looks the same, so such a node counts as
not started only in a trace that failed.
"""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import numpy as np
import numpy.typing as npt

Mask = npt.NDArray[np.bool_]

CANCELLED_SUFFIX = "context canceled"

_LEFT_A_SIGN = "(duration_ns > 0 or output is not null or error is not null)"
_DID_NOT_FAIL = "trace_id not in (select trace_id from traces where error is not null)"
# The same rule as a condition on `nodes`. It is true for every status but NOT_STARTED.
STARTED = f"({_LEFT_A_SIGN} or {_DID_NOT_FAIL})"
# The nodes that meet it, as the table `_started_nodes`. In this form, ids are read only for nodes that left no sign.
STARTED_NODES = f"""
from nodes where {_LEFT_A_SIGN}
union all from nodes where duration_ns = 0 and output is null and error is null and {_DID_NOT_FAIL}"""


class Status(IntEnum):
    """The numbers are stored in the case table."""

    NO_NODE = 0  # the decision was not needed, the caller supplied its value, or an earlier one failed
    RAN = 1
    FAILED = 2
    CANCELLED = 3  # it was stopped by another decision's failure
    NOT_STARTED = 4


def statuses(*, has_error: Mask, cancelled: Mask, left_a_sign: Mask, trace_failed: Mask) -> npt.NDArray[np.uint8]:
    """The status of each of some nodes. `left_a_sign` says that a node has an output or a duration."""
    cases = [cancelled, has_error, left_a_sign | ~trace_failed]
    return np.select(cases, [Status.CANCELLED, Status.FAILED, Status.RAN], Status.NOT_STARTED).astype(np.uint8)


def status_of(node: Mapping[str, Any], trace_failed: bool) -> Status:
    """The status of one node, given as Verdict writes it."""
    error = node.get("error") or ""
    [status] = statuses(
        has_error=np.array([bool(error)]),
        cancelled=np.array([error.endswith(CANCELLED_SUFFIX)]),
        left_a_sign=np.array([node.get("output") is not None or bool(node.get("duration_ns"))]),
        trace_failed=np.array([bool(trace_failed)]),
    )
    return Status(status)
