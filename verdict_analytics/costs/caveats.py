"""Warnings about prices and counts that a cost rests on. Each is free where there is nothing to look at."""

from verdict_analytics.costs.session import PricedSession
from verdict_analytics.errors import counted, warn

_ROWS_NAMED = 20


def warn_of_doubtful_costs(session: PricedSession) -> None:
    warn_of_price_file(session)
    if not session.count("spans"):
        return
    [(count,)] = session.rows(f"select count(flags) from _all_spans where {session.within('timestamp')}")
    if count:
        warn(
            f"Unpriced: {counted(count, 'span')} with an impossible token count, such as cached tokens above the input "
            'count. token_cost(by=["model", "unpriced_reason"]) shows which models. Check their instrumentation.'
        )
    if session.source.prices:
        _warn_of_missing_cache_rates(session)


def warn_of_price_file(session: PricedSession) -> None:
    """Name each row that fits no call in the whole archive: the list price would silently apply in its place."""
    if not session.source.prices:
        return
    from verdict_analytics.costs.selected_calls import all_names

    prices = session.prices
    if prices.unused_rows():
        prices.rate_table(all_names(session))
    if not (unused := prices.unused_rows()):
        return
    lines = []
    for price in unused[:_ROWS_NAMED]:
        name = price.model + (f" from {price.provider}" if price.provider else "")
        near = prices.nearest_name(price)
        lines.append(f"\n  {price.place}: {name}." + (f" Did you mean {near}?" if near else ""))
    if len(unused) > _ROWS_NAMED:
        lines.append(f"\n  and {len(unused) - _ROWS_NAMED:,} more.")
    if len(unused) == len(prices.own_prices):
        problem = f"No row of {session.source.prices} fits a call in the archive, so only list prices apply."
    else:
        problem = f"No call in the archive fits {counted(len(unused), 'row')} of {session.source.prices}."
    warn(problem + "".join(lines))


def _warn_of_missing_cache_rates(session: PricedSession) -> None:
    from verdict_analytics.costs.ledger import ledger_of

    calls, lacking = ledger_of(session).calls, set[str]()
    for kind in ("read", "write"):
        for name in calls.filter(calls[f"cache_{kind}_tokens"] > 0).select("provider", "model").unique().rows():
            rows = session.prices.own_prices_of(name)
            lacking.update(row.model for row in rows if getattr(row, f"cache_{kind}_per_mtok") is None)
    if lacking:
        warn(
            f"{session.source.prices} gives no cache rate for {', '.join(sorted(lacking))}, so cached tokens are "
            "priced as other input. Add the columns cache_read_per_mtok and cache_write_per_mtok."
        )
