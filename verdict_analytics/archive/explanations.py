"""Methods that say why decisions came out as they did, and for whom. docs/concepts/explaining.md has the methods."""

from verdict_analytics import hints
from verdict_analytics.archive.base import Base


class Explanations(Base):
    def fairness(self, group: str, decision: str, favourable: object) -> "hints.FairnessFrame":
        """Compare how often each group gets the favourable result. It is a screen, and not a legal finding.

        Args:
            group: A column of `cases`, such as a stored label. A SQL expression such as `"Applicant.age" >= 62` works
                too.
            decision: A decision's id or name, or a field of its result such as `offer.status`.
            favourable: The result that counts as favourable, or a list of such results.

        Returns:
            A row per group: `group`, `traces` (those with a result), `favourable`, `rate`, its 95% Wilson interval
            `rate_low` and `rate_high`, `impact_ratio` (to the highest rate among groups of 30 traces or more),
            `left_out` (traces with no result) and `note`. Traces with no group come last, with a null `group` and no
            ratio. The frame's `chart()` draws it.

        Example:
            >>> rates = archive.fairness('"Business.months_trading" < 24', "outcome", "approve")
            >>> rates.filter(note="highest rate")["group"].item()
            False
        """
        from verdict_analytics.display.answers.fairness_frame import fairness_frame
        from verdict_analytics.policy.fairness import recorded_fairness

        return fairness_frame(recorded_fairness(self._source, group, decision, favourable))

    def reasons(self, decision: str, *, passed_over: bool = True) -> "hints.DataFrame":
        """List the rules that each trace's result rests on, from the decision's winning rules upstream.

        Only the cells that test something are followed. Each trace is explained by the version that recorded it.

        Args:
            decision: A decision's id or name, or a field of its result such as `offer.status`.
            passed_over: Where a catch-all rule wins or no rule matches, also list and follow the rules that failed.

        Returns:
            A row per trace and reason, in time order: `trace_id`, `depth` (0 for the decision itself), `decision_id`,
            `rule_id`, `conditions` (for a rule that was passed over, the cells that failed), `annotation`, `values`
            (what those cells tested, as a JSON object), `passed_over`, `kind`, `position`, `outputs` and `note`.
            `kind` is `rule`, or with no rule id one of `default`, `no_match`, `empty` (a collecting table found
            nothing), `agent`, `agent_failed`, `expression`, `supplied` (by the caller) and `unknown`.

        Example:
            >>> declined = archive.where(since="2026-11-01", condition="outcome = 'decline'")
            >>> why = declined.reasons("outcome").filter(depth=0, passed_over=False)
            >>> set(why["outputs"])
            {'"decline"'}
        """
        from verdict_analytics.policy.explain.reasons import reasons

        return reasons(self._source, decision, passed_over=passed_over)
