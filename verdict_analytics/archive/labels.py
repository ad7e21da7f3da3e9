"""The method that stores labels. docs/concepts/labels.md describes them."""

from collections.abc import Mapping, Sequence

from verdict_analytics.archive.base import Base


class Labels(Base):
    def add_labels(
        self, labels: object, key: str | Sequence[str] | Mapping[str, str] | None = None, *, replace: bool = False
    ) -> dict[str, int]:
        """Store what you have learnt about cases, such as repayment, as further columns of `cases`.

        Labels also join traces that arrive later. A later value for a key replaces the earlier one. On an error
        nothing is stored.

        Args:
            labels: A Polars or pandas frame, or a CSV, Parquet, JSON or JSON Lines file. Each column but the key
                becomes a label.
            key: The column that says which traces a row is about. By default it is `trace_id`, or else `request_id`.
                For one or more input fields, map each column to its field: `{"customer": "Applicant.id"}`.
            replace: Drop all stored values of these labels first, as after a mistake in their key or their type.

        Returns:
            The counts `rows` (distinct ones), `unmatched_rows`, `rows_with_several_traces`, `labelled_traces`,
            `unmatched_traces` and `replaced_values`. Traces are counted within this view.

        Example:
            >>> lake = va.Archive("lake")
            >>> _ = lake.ingest(demo / "models", demo / "traces/nexus")
            >>> lake.add_labels(demo / "labels.csv")["unmatched_rows"]
            0
            >>> lake.sql("select distinct loan_status from cases where loss > 0").item()
            'in arrears'
        """
        from verdict_analytics.records.labels.storing import add_labels

        return add_labels(self._source, labels, key, drop_earlier=replace)
