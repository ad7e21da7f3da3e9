"""Methods that add up and explain the LLM bill. See docs/concepts/costs.md and docs/concepts/spend.md."""

from datetime import date

from verdict_analytics import hints
from verdict_analytics.archive.analyses import Side, _unwrapped
from verdict_analytics.archive.base import Base
from verdict_analytics.archive.queries import By


class Costs(Base):
    def token_cost(self, by: By = "provider") -> "hints.DataFrame":
        """Add up LLM calls, tokens and estimated cost in US dollars.

        A call counts once, however many systems recorded it. A call with no price or no token count is never counted
        as free: it is in `unpriced_calls` and not in `cost_usd`.

        Args:
            by: One or more of provider, model, day, week, month, actor, decision_id, model_id, model_hash, source,
                price_source and unpriced_reason. `meta.` and a name, as in "meta.team", groups by a statement's `meta`
                or by an attribute of a span or its resource.

        Returns:
            A row per group, with the columns of `by`, then `calls`, `tokens_in`, `tokens_out`, `cost_usd` (null where
            no call has a price), `unpriced_calls`, `retried_calls`, `inferred_provider_calls`,
            `possible_duplicate_calls`, `cache_read_tokens` and `cache_write_tokens` (both part of `tokens_in`),
            `cache_savings_usd`, and `partly_recorded_calls` (retried, with an attempt whose tokens no record has).

        Example:
            >>> bill = archive.token_cost(by=["provider", "month"])
            >>> bill.columns[:3]
            ['provider', 'month', 'calls']
        """
        from verdict_analytics.analysis import catalogue

        return catalogue.answer(self._source, "token_cost", by)

    def cost_forecast(self, now: str | date | None = None) -> "hints.DataFrame":
        """Give each provider's LLM cost so far this month, and forecast the whole month.

        The forecast follows the weekly pattern and any growth in the last eight weeks. Months and days are those of
        the archive's time zone. `chart("cost_forecast")` draws it.

        Args:
            now: The date or time to forecast from. Later calls are ignored. By default, the present.

        Returns:
            A row per `provider`: `cost_usd` so far, `forecast_usd` for the whole month, `forecast_low` and
            `forecast_high` (an 80% interval), this month's `unpriced_calls`, which are in none of these, and a `note`.
            With under a week of data the forecast is null, and `note` gives the reason.

        Example:
            >>> month = archive.cost_forecast("2026-10-15").drop_nulls("forecast_usd")
            >>> (month["cost_usd"] < month["forecast_usd"]).any()
            True
        """
        from verdict_analytics.analysis.spend.forecast import cost_forecast

        return cost_forecast(self._source, now).totals

    def reconcile(self) -> "hints.DataFrame":
        """List each LLM call with the systems that recorded it.

        Returns:
            A row per call, in order of time. `status` is `matched` where several systems recorded it,
            `possible_duplicate` where it may be counted twice, and otherwise names the one source, as in `trace_only`.
            Then come `timestamp`, `source`, `provider`, `model`, `tokens_in`, `tokens_out`, `cost_usd`, `trace_id`,
            `node_id`, `decision_id`, `statement_id`, `event_id`, `actor`, `possible_duplicate_of` and `span_id`.

        Example:
            >>> "matched" in archive.reconcile()["status"]
            True
        """
        from verdict_analytics.analysis.spend.reconcile import reconcile

        return reconcile(self._source)

    def cost_change(
        self,
        before: Side | None = None,
        after: Side | None = None,
        *,
        at: str | date | None = None,
        detail: bool = False,
    ) -> "hints.DataFrame":
        """Split a change in LLM cost into effects that add up to it.

        Args:
            before: A view, a month ("2026-09"), a day, a period ("2026-09-01..2026-10-01") or the start of a model
                hash.
            after: The side to compare with it, in the same forms.
            at: A date that splits this view in two, in place of `before` and `after`.
            detail: Give a row per LLM and a column per effect.

        Returns:
            A row per `effect`: `volume`, `model_mix`, `tokens_per_call`, `cached_share` (only where a side has cached
            tokens) and `price`. Each has `change_usd`, the running totals `from_usd` and `to_usd`, and an
            `explanation`. With `detail`: `provider`, `model`, `before_calls`, `after_calls`, `before_usd`,
            `after_usd`, `<effect>_usd`, `before_unpriced_calls` and `after_unpriced_calls`.

        Example:
            >>> archive.cost_change("2026-09", "2026-10")["effect"].to_list()
            ['volume', 'model_mix', 'tokens_per_call', 'price']
        """
        from verdict_analytics.analysis.spend.cost_change import cost_change

        return cost_change(self._source, _unwrapped(before), _unwrapped(after), at, detail)

    def cost_per_decision(self) -> "hints.DataFrame":
        """Give the LLM cost of each agent decision, in all and per evaluation.

        Returns:
            A row per decision, dearest first: `model_id`, `decision_id`, `evaluations`, `calls`, `cost_usd`,
            `unpriced_calls` and `cost_per_evaluation_usd`. Calls that no trace recorded share one row with null ids.

        Example:
            >>> archive.cost_per_decision().columns[:3]
            ['model_id', 'decision_id', 'evaluations']
        """
        from verdict_analytics.analysis.spend.spending import cost_per_decision

        return cost_per_decision(self._source)

    def cost_per_outcome(self, decision_id: str | None = None) -> "hints.DataFrame":
        """Give the LLM cost of the traces in which a decision gave each output.

        Every decision's rows add up to the same cost. Calls with no trace are left out, with a warning.

        Args:
            decision_id: A decision's id or name, or a field of its output. By default, every decision.

        Returns:
            A row per decision and outcome: `model_id`, `decision_id`, `outcome` (as JSON, or a band of numbers),
            `traces`, `calls`, `cost_usd`, `unpriced_calls` and `cost_per_trace_usd`.

        Example:
            >>> archive.cost_per_outcome("Outcome")["decision_id"].unique().to_list()
            ['outcome']
        """
        from verdict_analytics.analysis.spend.spending import cost_per_outcome

        return cost_per_outcome(self._source, decision_id)

    def cost_waste(self) -> "hints.DataFrame":
        """Give the spend on answers that were not used or not needed.

        A call can be of several kinds, so the rows do not add up.

        Returns:
            A row per `kind`, with `calls`, `cost_usd`, `unpriced_calls`, `cost_share` (of the whole bill) and an
            `explanation`. The cost of `unrecorded_retries` is an upper bound, and is not in the bill.

        Example:
            >>> archive.cost_waste()["kind"].to_list()
            ['fallback', 'failed', 'repeated_prompts', 'unrecorded_retries']
        """
        from verdict_analytics.analysis.spend.spending import cost_waste

        return cost_waste(self._source)

    def repeated_prompts(self) -> "hints.DataFrame":
        """List each prompt that one LLM was asked again after it had answered.

        Returns:
            A row per prompt and LLM, dearest first: `prompt_digest`, `decision_id`, `provider`, `model`, `calls`,
            `repeats`, `repeat_cost_usd`, `unpriced_repeats`, `distinct_answers`, `first_seen`, `last_seen` and
            `example_trace_id`.

        Example:
            >>> repeated = archive.repeated_prompts()
            >>> (repeated["repeats"] < repeated["calls"]).all()
            True
        """
        from verdict_analytics.analysis.spend.spending import repeated_prompts

        return repeated_prompts(self._source)

    def reprice(self, model: str, *, provider: str | None = None) -> "hints.DataFrame":
        """Price the same calls on another LLM, with the same tokens, cached ones too, on the same days.

        Args:
            model: The other LLM, such as "gpt-5-mini".
            provider: Who serves it. Needed where its name does not tell.

        Returns:
            A row per LLM that was used: `provider`, `model`, `calls`, `tokens_in`, `tokens_out`, `cost_usd`,
            `repriced_usd`, `change_usd` (over the calls that have both costs), `unpriced_calls` and
            `unrepriced_calls`.

        Example:
            >>> archive.reprice("gpt-5-nano")["change_usd"].sum() < 0
            True
        """
        from verdict_analytics.analysis.spend.spending import reprice

        return reprice(self._source, model, provider)

    def agent_worth(self, *, detail: bool = False) -> "hints.DataFrame":
        """Compare each agent's answers with what its fallback decision said, and price the differences.

        Args:
            detail: Give the agreement matrix: a row per pair of answers.

        Returns:
            A row per agent decision and LLM: `model_id`, `decision_id`, `fallback_id`, `model`, `answers`, `agreed`,
            `differed`, `agreement_rate`, `cost_usd`, `unpriced_calls` and `cost_per_difference_usd`. With `detail`,
            `agent_answer`, `fallback_answer`, `answers` and `share` follow the first four.

        Example:
            >>> worth = archive.agent_worth()
            >>> (worth["agreed"] + worth["differed"] == worth["answers"]).all()
            True
        """
        from verdict_analytics.analysis.spend.agent_worth import agent_worth

        return agent_worth(self._source, detail)
