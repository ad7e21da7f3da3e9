"""The differences between two models, as users hold them."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields
from itertools import groupby

from verdict_analytics import hints
from verdict_analytics.loaded.model import ModelSource, load_model, program_of
from verdict_analytics.model.changes import IGNORED, Change, describe
from verdict_analytics.model.diff import diff
from verdict_analytics.showing import Shown


@dataclass(frozen=True, repr=False)
class ModelDiff(Shown):
    """What changed from one model to another. Ids, comments and layout are not listed.

    It prints as a list, shows as a table in a notebook, and can be iterated over.

    Attributes:
        old_hash: The `model_hash` of the old model.
        new_hash: The `model_hash` of the new model.
        changes: The changes. Each has the columns of `to_frame` as attributes.

    Example:
        >>> old, new = demo / "models/working_capital-1.1.vdj", demo / "candidates/working_capital-1.2.dmn"
        >>> diff = va.diff_models(old, new)
        >>> len(diff), diff.logic_changed
        (5, True)
    """

    old_hash: str
    new_hash: str
    changes: tuple[Change, ...] = field(repr=False)
    _declarations_changed: bool = field(default=False, repr=False, compare=False)

    @property
    def logic_changed(self) -> bool:
        """Whether the two models can answer differently in Verdict."""
        return any(change.affects_logic for change in self.changes)

    def to_frame(self) -> "hints.DataFrame":
        """List the changes as a table.

        Returns:
            A row per change. `element`, `decision_id` and `decision_name` say which decision, BKM, input or service
            changed, or that the model itself did. `change` is `added`, `removed`, `edited` or `reordered`, and `part`
            says what of, such as `rule`, `cell`, `hit_policy` or `ignored_content`. `path`, `rule_id`, `position`,
            `column`, `old_rule_id` and `old_position` locate it, and `before` and `after` hold the texts.
            `affects_logic` is false where Verdict's results cannot change.

        Example:
            >>> old, new = demo / "models/working_capital-1.1.vdj", demo / "candidates/working_capital-1.2.dmn"
            >>> changes = va.diff_models(old, new).to_frame()
            >>> changes.filter(rule_id="outcome_overextended").select("column", "before", "after").rows()
            [('Exposure', '> 4', '> 3.5')]
        """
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
        return "\n".join(filter(None, [*lines, conclusion(self)]))


def conclusion(diff: ModelDiff) -> str:
    """What to make of a diff that has no change of logic, and "" for one that has."""
    if diff.logic_changed:
        return ""
    if diff.old_hash == diff.new_hash:
        return "No logic change: the two documents are the same."
    other_engines = "Another engine may answer differently."
    if any(change.part == IGNORED for change in diff.changes):
        return f"No logic change in Verdict, but content that Verdict ignores has changed. {other_engines}"
    if diff._declarations_changed:
        return f"No logic change: declared types or allowed values have changed, which Verdict ignores. {other_engines}"
    return "No logic change: the documents differ only in ways that cannot affect a result."


def diff_models(old: ModelSource, new: ModelSource) -> ModelDiff:
    """List what changed between two versions of a model.

    Rules are matched by their content, so regenerated ids are no change. Changed content that Verdict ignores, such
    as an import or a vendor's extension, is listed too, as having no effect on the logic.

    Args:
        old: The path of a DMN XML or VDJ file, or a loaded model.
        new: The same, in either format.

    Returns:
        The changes, with `changes`, `logic_changed`, `old_hash`, `new_hash` and `to_frame()`.

    Example:
        >>> old, new = demo / "models/working_capital-1.1.vdj", demo / "candidates/working_capital-1.2.dmn"
        >>> print(va.diff_models(old, new).changes[2])
        Track Record: rule 3 (record_patchy) 'Late payments': [1..2] -> [1..3]
    """
    before, after = (program_of(load_model(model)).logic for model in (old, new))
    declarations_changed = before.declarations() != after.declarations()
    return ModelDiff(before.model.hash, after.model.hash, tuple(diff(before, after)), declarations_changed)
