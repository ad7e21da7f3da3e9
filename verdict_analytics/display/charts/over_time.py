"""Charts over days, weeks or months, with the start of each model version marked."""

import json
from collections.abc import Callable, Mapping
from typing import Any
from zoneinfo import ZoneInfo

import altair as alt
import polars as pl

from verdict_analytics.analysis.snapshot import Snapshot
from verdict_analytics.display import formats
from verdict_analytics.display.charts.chart import PALETTE, SOFT, WIDTH, Chart, base, colours, labels, ramp, tips
from verdict_analytics.display.models import decision_in, versions
from verdict_analytics.errors import VerdictAnalyticsError, counted, warn
from verdict_analytics.records.decision_names import DecisionField

Object = dict[str, Any]

Screening = Callable[[pl.DataFrame], pl.DataFrame]

PERIODS = {"day": "1d", "week": "1w", "month": "1mo"}
_MAX_MARKS = 12
_HALF_A_WEEK_MS = 84 * 3_600_000


def period(by: str | None, found: list[Object]) -> str:
    """The user's choice, else one that gives a readable number of points."""
    if by is not None and by not in PERIODS:
        raise VerdictAnalyticsError(f"This chart cannot be drawn by {by!r}. Choose from: {', '.join(PERIODS)}.")
    if by or not found:
        return by or "day"
    days = (max(each["last_seen"] for each in found) - min(each["first_seen"] for each in found)).days
    return "day" if days <= 45 else "week" if days <= 400 else "month"


def spans(frame: pl.DataFrame, by: str) -> pl.DataFrame:
    return frame.with_columns(start=pl.col(by), end=pl.col(by).dt.offset_by(PERIODS[by]))


def time_axis(field: str, frame: pl.DataFrame, by: str, tz: str) -> alt.X:
    """Dates are already in the archive's zone, so the scale is UTC: the host's zone must not shift them."""
    first, last = frame.select(pl.min("start"), last=pl.max("start")).row(0)
    periods = max(len(pl.date_range(first, last, PERIODS[by], eager=True)), 4)  # or one bar would fill the chart
    end = pl.Series([first]).dt.offset_by(f"{periods}{PERIODS[by][1:]}")[0]
    # A label stands under the middle of its period, and names the period's start.
    starts = pl.date_range(first, last, PERIODS[by], eager=True).gather_every(periods // 9 + 1).cast(pl.Datetime("ms"))
    middles = starts + (starts.dt.offset_by(PERIODS[by]) - starts) / 2
    ticks = [alt.DateTime(year=at.year, month=at.month, date=at.day, hours=at.hour, utc=True) for at in middles]
    domain = [alt.DateTime(year=day.year, month=day.month, date=day.day, utc=True) for day in (first, end)]
    written = "%b %Y" if by == "month" else "%-d %b" if (end - first).days < 300 else "%-d %b %Y"
    label = f"utcFormat(+datum.value - {_HALF_A_WEEK_MS if by == 'week' else 0}, '{written}')"
    axis = alt.Axis(labelExpr=label, values=ticks, tickCount=len(ticks), labelOverlap=True, labelFlush=False)
    title = f"{first.year}{'' if first.year == last.year else f' to {last.year}'} ({tz})"
    return alt.X(f"{field}:T", scale=alt.Scale(type="utc", domain=domain), axis=axis, title=title)


def with_versions(drawn: Any, found: list[Object], tz: str) -> alt.LayerChart:
    """Marks each version that follows another of its model."""
    first = {each["model_id"]: each for each in sorted(found, key=lambda each: each["first_seen"], reverse=True)}
    later = sorted((each for each in found if first[each["model_id"]] is not each), key=lambda e: e["first_seen"])
    if len(later) > _MAX_MARKS:
        warn(f"Only the last {_MAX_MARKS} of {len(later)} changes of version are marked.")
    layers = [drawn]
    for index, each in enumerate(later[-_MAX_MARKS:]):
        day = each["first_seen"].astimezone(ZoneInfo(tz)).date()
        # The axis names a week or a month by its start, so the mark's own day cannot be read from it.
        name = f"version {each['label']}, {day.day} {day:%b}"
        mark = base(pl.DataFrame({"day": [day], "name": [name]})).encode(x="day:T")
        lift = -14 - 12 * (index % 3)
        layers.append(mark.mark_rule(color=SOFT, strokeDash=[4, 3]).encode(y=alt.value(lift), y2=alt.value("height")))
        layers.append(mark.mark_text(color=SOFT, align="left", dx=4, dy=4).encode(text="name:N", y=alt.value(lift)))
    return alt.LayerChart(layer=layers).properties(width=WIDTH, height=220)


def stacked(frame: pl.DataFrame, by: str, axis: alt.Axis, tz: str, order: pl.Expr, fixed: Mapping[str, str]) -> Any:
    """Bars of `amount` per period and `series`. `fixed` has the colours that some series must have."""
    names = frame.group_by("series").agg(order.alias("rank")).sort("rank", "series")["series"].to_list()
    frame = spans(frame, by).sort(by, pl.col("series").cast(pl.Enum(names)))
    frame = frame.with_columns(top=pl.col("amount").cum_sum().over(by))
    frame = frame.select("start", "end", "series", "tip", "top", bottom=pl.col("top") - pl.col("amount"))
    gap = 1 if frame["start"].n_unique() < 130 else 0
    return (
        base(frame)
        .mark_rect(x2Offset=-gap)
        .encode(time_axis("start", frame, by, tz), alt.Y("top:Q", axis=axis), colours("series", names, fixed=fixed))
        .encode(x2="end:T", y2="bottom:Q", **tips())
    )


def pooled(frame: pl.DataFrame, name: str, amount: str) -> pl.DataFrame:
    """Adds `series`: the name, or (other) where there are more names than colours."""
    totals = frame.group_by(name).agg(pl.col(amount).sum()).sort(amount, name, descending=[True, False])
    kept = [*totals[name].head(len(PALETTE)), "(failed)"]
    return frame.with_columns(series=pl.Series(labels([each if each in kept else "(other)" for each in frame[name]])))


def tipped(frame: pl.DataFrame, by: str, describe: Callable[[Object], str]) -> pl.DataFrame:
    texts = [f"{by} of {row[by]}, {row['series']}: {describe(row)}" for row in frame.iter_rows(named=True)]
    return frame.with_columns(tip=pl.Series(texts, dtype=pl.String))


def table_defaults(snapshot: Snapshot, *, by: str | None = None, decision: str | None = None) -> Chart:
    title, found = "Evaluations that matched no rule", versions(snapshot)
    by = period(by, found)
    data = snapshot.query("default_rates", by)
    if decision is not None and data.height:
        data = data.filter(decision_id=decision_in(data, decision, "decision table").decision_id)
    if not data["gaps"].sum():
        about = "Every evaluation matched a rule." if data.height else "No table ran here."
        if (data["defaulted"] + data["unmatched"]).sum():
            about = "No table has a gap. One that collects its matches sometimes found none, which is an answer."
        return Chart(title, about, data)
    name = pl.col("decision_name").last().over("model_id", "decision_id").fill_null(pl.col("decision_id"))
    name = pl.concat_str("model_id", name, separator=" / ") if data["model_id"].n_unique() > 1 else name
    kinds = {"defaulted": "table default used", "unmatched": "no default"}
    frame = (
        data.with_columns(pl.col(*kinds) * (pl.col("gaps") > 0), name=name)
        .unpivot(list(kinds), index=[by, "model_id", "decision_id", "name", "evaluations"], value_name="misses")
        .group_by(by, "model_id", "decision_id", "variable")
        .agg(pl.col("name").first(), pl.sum("misses", "evaluations"))
        .with_columns(total=pl.col("misses").sum().over("model_id", "decision_id", "variable"))
        .filter(pl.col("total") > 0)
        .sort("total", "decision_id", "variable", by, descending=[True, False, False, False])
    )
    names = [f"{formats.label(name, 40)}: {kinds[kind]}" for name, kind in frame.select("name", "variable").iter_rows()]
    series = list(dict.fromkeys(names))
    if len(series) > len(PALETTE):
        warn(f"Showing the {len(PALETTE)} largest of {len(series)} series. Choose a table with decision=.")
    if unsure := data.filter("lower_bound")["decision_id"].unique().sort().to_list():
        warn(f"Some runs of {', '.join(unsure)} leave no record, so their counts are lower bounds.")
    frame = spans(frame, by).with_columns(series=pl.Series(names), share=pl.col("misses") / pl.col("evaluations"))
    frame = frame.filter(pl.col("series").is_in(series[: len(PALETTE)]))
    frame = tipped(frame, by, lambda row: f"{row['misses']:,} of {row['evaluations']:,}")
    middle = pl.col("start").cast(pl.Datetime) + (pl.col("end") - pl.col("start")) / 2
    frame = frame.with_columns(middle=middle.dt.strftime("%FT%TZ"))
    lines = base(frame.select("middle", "share", "series", "tip")).encode(
        time_axis("middle", frame, by, snapshot.source.tz),
        alt.Y("share:Q", title="Share of the table's evaluations", axis=alt.Axis(format="~%", tickCount=5)),
        colours("series", series[: len(PALETTE)]),
    )
    drawn = lines.mark_line(aria=False) + lines.mark_circle(size=28, opacity=1).encode(**tips())
    about = f"By {by}. Either the table default was used, or there is none and the result was empty."
    return Chart(title, about, data, with_versions(drawn, found, snapshot.source.tz))


def outcomes(snapshot: Snapshot, *, by: str | None = None, decision: str | None = None) -> Chart:
    return outcomes_of(snapshot, by, decision, None)


def outcomes_of(snapshot: Snapshot, by: str | None, decision: str | None, screen: Screening | None) -> Chart:
    """`screen` may replace outcomes that are not to be shown."""
    found = versions(snapshot)
    by = period(by, found)
    data = snapshot.query("outcomes", by)
    if not data.height:
        return Chart("Outcomes", "No decision ran here.", data)
    names = snapshot.decision_names()
    field = None if decision is None else decision_in(names.join(data, on="decision_id", how="semi"), decision)
    if field:
        data = data.filter(decision_id=field.decision_id)
    model = data.group_by("model_id").agg(pl.sum("evaluations")).sort("evaluations", "model_id")["model_id"][-1]
    if others := data["model_id"].n_unique() - 1:
        warn(f"This is {model}. Not shown: {counted(others, 'other model')}. Choose one with where(model_id=...).")
    data = data.filter(model_id=model)
    main = snapshot.main_decision(model) if decision is None else None
    data = data.filter(decision_id=main if main in data["decision_id"] else data["decision_id"][0])
    name = names.filter(decision_id=data["decision_id"][0])["decision_name"].max() or data["decision_id"][0]
    own = [each for each in found if each["model_id"] == model]
    field = field or DecisionField(data["decision_id"][0])
    if not field.path and not screen:
        field = _main_field(field, str(name), data)
    # The ends of bands come from the values, so a report that screens them has none.
    if field.path or (not screen and "(other)" in data["outcome"]):
        trend = snapshot.outcome_trend(model, field, by)
        data, name = trend if trend.height else data, ".".join((str(name), *field.path))
    return _outcome_bars(screen(data) if screen else data, formats.label(name), by, own, snapshot.source.tz)


def _main_field(decision: DecisionField, name: str, data: pl.DataFrame) -> DecisionField:
    """For a decision that gives contexts, the text field with the fewest values: whole contexts make no legend."""
    outputs = [json.loads(text) for text in data["output"].drop_nulls().unique() if text != "null"]
    if not outputs or not all(isinstance(each, dict) for each in outputs):
        return decision
    keys = sorted({key for each in outputs for key in each})
    texts = {key: {each[key] for each in outputs if isinstance(each.get(key), str)} for key in keys}
    main = min((key for key in keys if len(texts[key]) > 1), key=lambda key: len(texts[key]), default=None)
    if main is None:
        return decision
    if others := [formats.label(f"{name}.{key}") for key in keys if key != main]:
        warn(f"This is one field of the result. Choose another with decision=: {formats.cut(', '.join(others), 300)}.")
    return DecisionField(decision.decision_id, (main,))


def _outcome_bars(data: pl.DataFrame, name: str, by: str, found: list[Object], tz: str) -> Chart:
    frame = (
        pooled(data, "outcome", "evaluations").group_by(by, "series").agg(pl.sum("evaluations"), amount=pl.sum("share"))
    )
    frame = tipped(frame, by, lambda row: f"{row['evaluations']:,} ({formats.percent(row['amount'])})")
    numbers = pl.col("series").first().cast(pl.Float64, strict=False)
    order = pl.when(pl.col("series").first().str.starts_with("(")).then(float("inf")).otherwise(numbers)
    bands = (
        data.drop_nulls("band").sort("band")["outcome"].unique(maintain_order=True).to_list() if "band" in data else []
    )
    shades = dict(zip(labels(bands), ramp(len(bands)), strict=True))
    if shades:
        order = pl.col("series").first().replace_strict(list(shades), list(range(len(shades))), default=len(shades))
    drawn = stacked(frame, by, alt.Axis(format="%", tickCount=5, title="Share of evaluations"), tz, order, shades)
    drawn.encoding.y.scale = alt.Scale(domain=[0, 1])
    about = f"{counted(int(data['evaluations'].sum()), 'evaluation')}, by {by}."
    return Chart(f"Results of {name}", about, data, with_versions(drawn, found, tz))
