import json
import random

import numpy as np
import polars as pl
import pyarrow as pa

from verdict_analytics.engine.columnar.categories import Categories
from verdict_analytics.engine.columnar.documents import Documents, Numbers, Objects, Strings, Texts
from verdict_analytics.engine.columnar.joining import joined

MISSING = object()


def column(rng, size, depth=0):
    """Values in a random mix of forms, and the same as Python values."""
    documents, values = Documents.repeat(None, size), [MISSING] * size
    for _ in range(rng.randrange(4)):
        rows, kind = np.array([rng.random() < 0.6 for _ in range(size)]), rng.randrange(5 if depth else 6)
        picks = np.array([rng.randrange(3) for _ in range(size)])
        words = rng.sample(["a", "b", 'c"', "é", ""], 3)
        own = [words[pick] for pick in picks]
        if kind == 0:
            form = Documents(Categories.of(["null", "true", '"a"'], picks))
            own = [[None, True, "a"][pick] for pick in picks]
        elif kind == 1:
            form, own = Documents.of(rows, Numbers(lambda picks=picks: picks / 2)), (picks / 2).tolist()
        elif kind == 2:
            form = Documents.of(rows, Strings(lambda own=own: pa.array(own)))
        elif kind == 3:
            form = Documents.of(rows, Strings(lambda words=words, picks=picks: Categories.of(words, picks)))
        elif kind == 4:
            own = [[each] for each in own]
            form = Documents.of(rows, Texts(lambda own=own: pl.Series([json.dumps(each) for each in own])))
        else:
            members = {key: column(rng, size, depth + 1) for key in rng.sample("xyz", 2)}
            form = Documents.of(rows, Objects(sorted(members), lambda key, members=members: members[key][0]))
            own = [{key: held[n] for key, (_, held) in members.items() if held[n] is not MISSING} for n in range(size)]
        documents = documents.overlaid(rows, form)
        values = [new if chosen else old for old, new, chosen in zip(values, own, rows, strict=True)]
    return documents, values


def test_joined_columns_hold_their_parts_values_in_order():
    for seed in range(200):
        rng = random.Random(seed)
        parts = [column(rng, rng.randrange(1, 6)) for _ in range(rng.randrange(1, 5))]
        whole, expected = joined([documents for documents, _ in parts]), [each for _, own in parts for each in own]
        for texts in (whole.texts.to_list(), whole.listed()):
            assert [MISSING if text is None else json.loads(text) for text in texts] == expected, seed
