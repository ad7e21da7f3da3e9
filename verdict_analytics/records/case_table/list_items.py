"""The items of lists, as values of their own."""

from itertools import chain

import numpy as np

from verdict_analytics.garbage_collection import collecting_seldom
from verdict_analytics.records.case_table.branches import Branch
from verdict_analytics.records.case_table.kinds import LISTS
from verdict_analytics.records.case_table.limits import limit_paths
from verdict_analytics.records.case_table.values import Integers, LazyMembers, Values, decoded, object_array


@collecting_seldom()
def list_items(values: Values) -> tuple[Integers, Integers, Values]:
    """The rows that hold a list, the length of each list, and all their items in order, with objects taken apart."""
    rows = np.flatnonzero(values.are(*LISTS))
    codes, texts = values.take(rows).coded()
    lists = decoded(texts).take(codes)
    items = object_array(list(chain.from_iterable(lists)))
    branch = Branch(np.arange(len(items)), items)
    limit_paths([branch])
    branch.fill(np.zeros(len(items), np.uint8))
    return rows, np.fromiter(map(len, lists), np.int64, len(lists)), _values(branch)


def _values(branch: Branch) -> Values:
    own = Values.of_objects(branch.objects, branch.kinds)
    members = LazyMembers(branch.members, lambda key: _values(branch.members[key]))
    return Values(own.kinds, own.typed, own.overflow, members)
