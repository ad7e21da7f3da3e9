"""The differences between two models, as users hold them."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields
from itertools import groupby
from typing import TYPE_CHECKING

from verdict_analytics.engine.loaded import ModelSource, load_model
from verdict_analytics.model.changes import Change, describe
from verdict_analytics.model.diff import diff
from verdict_analytics.showing import Shown

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, repr=False)
class ModelDiff(Shown):
    """What changed from one model to another. Ids, comments and layout are not listed."""

    old_hash: str
    new_hash: str
    changes: tuple[Change, ...] = field(repr=False)

    @property
    def logic_changed(self) -> bool:
        """Whether the two models can answer differently."""
        return any(change.affects_logic for change in self.changes)

    def to_frame(self) -> "pl.DataFrame":
        """A row per change."""
        import polars as pl  # evaluating a model does not need it

        types = {"position": pl.Int64, "old_position": pl.Int64, "affects_logic": pl.Boolean}
        schema = {column.name: types.get(column.name, pl.String) for column in fields(Change)}
        return pl.DataFrame([asdict(change) for change in self.changes], schema=schema)

    def __iter__(self) -> Iterator[Change]:
        return iter(self.changes)

    def __len__(self) -> int:
        return len(self.changes)

    def __repr__(self) -> str:
        lines = []
        for (name, element_id), changes in groupby(self.changes, lambda c: (c.decision_name, c.decision_id)):
            lines.append(name if name == element_id else f"{name} ({element_id})")
            lines += [f"  {describe(change)}" for change in changes]
        if self.old_hash == self.new_hash:
            lines.append("No logic change: the two documents are the same.")
        elif not self.logic_changed:
            lines.append("No logic change: the documents differ only in ways that cannot affect a result.")
        return "\n".join(lines)


def diff_models(old: ModelSource, new: ModelSource) -> ModelDiff:
    """Compare two models, each a path or a loaded model, in either format."""
    before, after = load_model(old), load_model(new)
    return ModelDiff(before.hash, after.hash, tuple(diff(before._program.logic, after._program.logic)))
