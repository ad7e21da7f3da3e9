"""Methods that weigh a policy by replaying it. docs/concepts/policy-questions.md has the method of each."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from datetime import date
from pathlib import Path
from typing import Any

from verdict_analytics import hints
from verdict_analytics.archive.analyses import Side, _unwrapped
from verdict_analytics.archive.base import Base


class PolicyQuestions(Base):
    def outcome_change(
        self,
        decision: str,
        before: Side | None = None,
        after: Side | None = None,
        *,
        at: str | date | None = None,
        executor: Executor | None = None,
    ) -> "hints.OutcomeChangeFrame":
        """Split the change in a decision's outcomes into what the policy, the traffic and the agent did.

        The old model is the version with most traces in `before`. `policy` is the later side as recorded, less the
        later side on the old model. `traffic` is the later side less the earlier, both on the old model with its
        agents off. `agent` is the rest. With no agent or no fallback, `agent` is null and `traffic` is the rest.

        Args:
            decision: A decision's id or name, or a field of its result such as `offer.status`.
            before: A month, a day, a period such as "2026-09-01..2026-10-01", a span such as "7d", the start of a
                model hash, or a view.
            after: The other side, given in the same way.
            at: A date that splits this view in two, in place of `before` and `after`.
            executor: As in `replay`.

        Returns:
            A row per result, the largest change first: `output`, `share_before`, `share_after`, and `policy`,
            `traffic` and `agent`, which add up to the difference. These rest on `traces_before` and `traces_after`
            traces. `left_out` counts those that fail or cannot be replayed, and `recorded_before` and `recorded_after`
            are the shares among all recorded results. `agent_stale` and `depends_on_agent` count later traces as a
            replay does. Where those are many, `policy_agent_off` is a better guide: the policy's effect with the
            fallback in the agent's place. The frame's `chart()` draws a waterfall.

        Example:
            >>> change = archive.outcome_change("outcome", "2026-09", "2026-10").filter(output="approve")
            >>> change.select(pl.col("share_before", "share_after", "policy", "traffic", "agent").round(2)).row(0)
            (0.34, 0.43, 0.07, 0.0, 0.02)
        """
        from verdict_analytics.display.answers.policy_frames import outcome_change_frame
        from verdict_analytics.policy.outcome_change.split import outcome_change

        sides = _unwrapped(before), _unwrapped(after)
        return outcome_change_frame(outcome_change(self._source, decision, *sides, at, executor))

    def compare(
        self,
        models: "Mapping[str, hints.ModelSource] | Sequence[str | Path]",
        metrics: Mapping[str, str] | None = None,
        *,
        baseline: "hints.ModelSource | None" = None,
        inputs: object = None,
        agents: "hints.Agents" = "recorded",
        same_traces: bool = False,
        executor: Executor | None = None,
    ) -> "hints.ScoreFrame":
        """Replay several models, and measure each on your own metrics.

        Args:
            models: Each model by a name of your choice: a file, a loaded model, or the hash of a model in the archive.
                A list of files is named by their paths.
            metrics: SQL aggregates over `cases` by name, labels included. The decisions' columns hold each model's own
                results. Traces that fail or cannot be replayed are left out.
            baseline: A model whose replay `changed` and `failed` are counted against, in place of the recording.
            inputs, agents, executor: As in `replay`.
            same_traces: Measure every model on the traces that all of them can replay. Use it where some traces are
                in summary mode or redacted. It takes twice as long.

        Returns:
            A row per model: `model`; a replay's counts `traces`, `changed`, `failed`, `unreplayable`, `agent_stale` and
            `depends_on_agent`; `unlabelled_changed` (changed traces that lack a label which a metric reads);
            `measured` (the traces in the metrics) and, if labels are read, their `labelled_share`; `newly_null` (traces
            in which a result that a metric reads is null, and is not under the live model); each metric; and `live`,
            which marks the baseline, or else the version that decided the newest trace. The frame's `chart` sets one
            metric against another.

        Example:
            >>> models = {"1.1": demo / "models/working_capital-1.1.vdj"}
            >>> models["1.2"] = demo / "candidates/working_capital-1.2.dmn"
            >>> metrics = {"declines": "count(*) filter (outcome = 'decline')"}
            >>> scores = archive.where(since="2026-10-01").compare(models, metrics, same_traces=True)
            >>> scores["model", "changed", "declines"].rows()
            [('1.1', 0, 296), ('1.2', 397, 353)]
        """
        from verdict_analytics.display.answers.policy_frames import score_frame
        from verdict_analytics.policy.scores.compare import compare

        return score_frame(compare(self._source, models, metrics, baseline, inputs, agents, same_traces, executor))

    def grid(
        self,
        model: "hints.ModelSource",
        knobs: Mapping[str, Mapping[str, Any]],
        metrics: Mapping[str, str] | None = None,
        *,
        baseline: "hints.ModelSource | None" = None,
        inputs: object = None,
        agents: "hints.Agents" = "recorded",
        same_traces: bool = False,
        executor: Executor | None = None,
    ) -> "hints.ScoreFrame":
        """Replay every combination of some thresholds, and measure each on your own metrics.

        Args:
            model: A file, a loaded model, or the hash of a model in the archive.
            knobs: Each knob by a name of your choice, with the arguments of `sweep`: `decision`, `values`, and
                `literal`, `rule`, `column` or `entry`. Up to 10,000 combinations.
            metrics, baseline, inputs, agents, same_traces, executor: As in `compare`.

        Returns:
            A row per combination: each knob's value, and then the counts and metrics of `compare`. The frame's `chart`
            sets one metric against another, and its `model` gives the model of a combination.

        Example:
            >>> knobs = {"ceiling": dict(decision="outcome", literal=4, values=[3, 5])}
            >>> metrics = {"declines": "count(*) filter (outcome = 'decline')"}
            >>> live = demo / "models/working_capital-1.1.vdj"
            >>> archive.where(since="2026-10-01").grid(live, knobs, metrics)["ceiling", "declines"].rows()
            [(3, 517), (5, 251)]
        """
        from verdict_analytics.display.answers.policy_frames import score_frame
        from verdict_analytics.policy.scores.grid import grid

        return score_frame(grid(self._source, model, knobs, metrics, baseline, inputs, agents, same_traces, executor))

    def rule_value(
        self,
        model: "hints.ModelSource",
        metrics: Mapping[str, str] | None = None,
        *,
        decision: str | None = None,
        inputs: object = None,
        same_traces: bool = False,
        executor: Executor | None = None,
    ) -> "hints.DataFrame":
        """Take each rule out of a model in turn, to see what it alone decides and what that does to your metrics.

        Args:
            model: A file, a loaded model, or the hash of a model in the archive. Counts are against its own replay.
            metrics, inputs, same_traces, executor: As in `compare`.
            decision: Only the rules of this decision or BKM.

        Returns:
            A row per rule, in the model's order: `decision_id`, `rule_id`, `position`, `conditions`, `hits` (traces in
            which it matches), and then the counts and metrics of `compare` for the model without it. So `changed` is
            what the rule alone decides. After each metric, `<name>_change` is its difference from the whole model's.

        Example:
            >>> live = demo / "models/working_capital-1.1.vdj"
            >>> rules = archive.where(since="2026-10-01").rule_value(live, decision="outcome")
            >>> rules.filter(pl.col("hits") > 0, changed=0)["rule_id"].to_list()
            ['outcome_large_but_clean', 'outcome_young_volatile', 'outcome_unclear', 'outcome_rest']
        """
        from verdict_analytics.errors import warn
        from verdict_analytics.policy.scores.rule_value import rule_value

        card = rule_value(self._source, model, metrics, decision, inputs, same_traces, executor)
        for message in card.warnings:
            warn(message)
        return card.frame
