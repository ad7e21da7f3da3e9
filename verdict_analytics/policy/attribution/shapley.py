"""The mixes of edits to replay, and the weights that turn their results into Shapley values."""

import random
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from math import factorial

import numpy as np
import numpy.typing as npt

MAX_EXACT = 8  # edits, which have 256 mixes
_SAMPLED_MIXES = 800
_FEWEST_ORDERS = 4

Mix = frozenset[int]  # the positions of the edits that are made


@dataclass(frozen=True)
class Design:
    """An edit's share of a trace is the sum of its `weights` over the mixes that move the trace, divided by `scale`.

    The weights are whole numbers, so that shares add up exactly. `mixes` always has the empty mix and the full one,
    each edit alone, and all edits but each one.
    """

    mixes: list[Mix]
    weights: npt.NDArray[np.int64]  # a row per mix and a column per edit
    scale: int
    is_sampled: bool


@lru_cache(maxsize=16)
def design(edits: int) -> Design:
    """An edit's Shapley value is what it adds to the edits made before it, averaged over the orders of making them."""
    weights: defaultdict[Mix, list[int]] = defaultdict(lambda: [0] * edits)
    everything = frozenset(range(edits))

    def credit(earlier: Mix, edit: int, orders: int) -> None:
        weights[earlier | {edit}][edit] += orders
        weights[earlier][edit] -= orders

    if edits <= MAX_EXACT:
        scale = factorial(edits)
        for size in range(edits):
            for earlier in map(frozenset, combinations(range(edits), size)):
                for edit in everything - earlier:
                    credit(earlier, edit, factorial(size) * factorial(edits - size - 1))
    else:
        orders = _sampled_orders(edits)
        scale = len(orders)
        for order in orders:
            for place, edit in enumerate(order):
                credit(frozenset(order[:place]), edit, 1)
    alone = [frozenset([edit]) for edit in everything]
    mixes = list(dict.fromkeys([frozenset(), everything, *alone, *(everything - each for each in alone), *weights]))
    table = np.array([weights[mix] for mix in mixes], np.int64).reshape(len(mixes), edits)
    return Design(mixes, table, scale, edits > MAX_EXACT)


def _sampled_orders(edits: int) -> list[list[int]]:
    """Each comes with its reverse, which makes the shares exact wherever no more than two edits interact."""
    generator = random.Random(0)  # the same question must always have the same answer
    count = max(_FEWEST_ORDERS, _SAMPLED_MIXES // edits) // 2
    orders = [generator.sample(range(edits), edits) for _ in range(count)]
    return orders + [order[::-1] for order in orders]
