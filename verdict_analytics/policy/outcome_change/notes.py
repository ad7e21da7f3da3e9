"""What a split leaves out, or may put under the wrong cause."""

from collections import Counter

from verdict_analytics.errors import counted
from verdict_analytics.policy.outcome_change.counting import SideCounts, share


def missing_model(old_hash: str | None, versions: Counter[str | None]) -> str:
    traces = counted(versions[old_hash], "earlier trace")
    if old_hash is None:
        return f"The change cannot be split: {traces} have no model hash, so the old model is not known."
    return (
        f"The change cannot be split: the archive lacks the old model, {old_hash[:12]}, which decided {traces}. Ingest "
        "that model's file."
    )


def doubts(
    counts: tuple[SideCounts, SideCounts], versions: Counter[str | None], old_hash: str, has_fallback: bool
) -> list[str]:
    before, after = counts
    if not (before.kept and after.kept):
        return ["The change cannot be split, because no trace of one side can be replayed. The shares are as recorded."]
    said, rest = [], "agent" if has_fallback else "traffic"
    if others := versions.total() - versions[old_hash]:
        moved = max(abs(share(before.kept, each) - share(before.on_old, each)) for each in before.kept | before.on_old)
        said.append(
            f"{others:,} of {counted(versions.total(), 'earlier trace')} were not decided by the old model, "
            f"{old_hash[:12]}. What their versions decided otherwise, up to {moved * 100:.1f} points of a share, is "
            f"counted under `{rest}`. To avoid that, make `before` one version."
        )
    if count := after.flags["depends_on_agent"]:
        said.append(
            f"In {count:,} of {counted(after.kept.total(), 'later trace')} the old model would have asked its agent "
            "another question, and the result depends on the answer. The recorded answer was kept, so some of the "
            f"policy's effect may be counted under `{rest}`.{_with_agent_off(after)}"
        )
    if count := after.flags["unchecked"]:
        said.append(
            f"The archive lacks the model that recorded {counted(count, 'later trace')}, so their replay has no "
            "self-check, and `policy` may hold other differences. Ingest that model's file."
        )
    if any(side.kept.total() < side.recorded.total() for side in counts):
        gap = max(abs(share(s.kept, each) - share(s.recorded, each)) for s in counts for each in s.recorded)
        said.append(
            f"The shares are of the traces that can be replayed. They differ by up to {gap * 100:.1f} points from "
            "those of all results, which are in `recorded_before` and `recorded_after`."
        )
    return said


def _with_agent_off(after: SideCounts) -> str:
    if after.own_fallback.total() != after.kept.total():
        return ""
    gap = max(
        abs(after.kept[each] - after.on_old[each] - after.own_fallback[each] + after.on_fallback[each])
        for each in after.kept | after.on_old | after.own_fallback | after.on_fallback
    )
    points = gap / after.kept.total() * 100
    return f" With the agent off, that effect differs by up to {points:.1f} points (`policy_agent_off`)."


def left_out(counts: tuple[SideCounts, SideCounts]) -> list[str]:
    said = []
    for name, side in zip(("earlier", "later"), counts, strict=True):
        if reasons := [f"{count:,} {reason}" for reason, count in side.left_out.most_common() if count]:
            total = side.left_out.total() + side.kept.total()
            said.append(f"Left out of {counted(total, f'{name} trace')}: {'; '.join(reasons)}.")
    return said
