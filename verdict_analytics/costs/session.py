"""A session that also has `llm_calls`, priced as of now."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from verdict_analytics.costs.llm_calls import llm_calls, view
from verdict_analytics.store.manifest import Manifest
from verdict_analytics.store.session import STORE_TABLES, Session

if TYPE_CHECKING:
    import polars as pl

    from verdict_analytics.costs.price_file import OwnPrice

PUBLIC_TABLES = (*STORE_TABLES, "llm_calls")
_VIEWS = ("attempts", "fitted_attempts", "recorded_attempts", "journal_calls", "treeship_calls")

# Links between records depend on the parts alone, and a notebook asks many questions of the same parts.
_remembered: dict[Manifest, dict[str, "pl.DataFrame"]] = {}


def _linked(name: str, session: "PricedSession") -> str:
    from verdict_analytics.costs.links import LINKS

    if (links := _remembered.get(session.manifest)) is None:
        _remembered.clear()
        links = _remembered[session.manifest] = {}
    if name not in links:
        links[name] = LINKS[name](session)
    session.register(f"_frame{name}", links[name].to_arrow())
    return f"from _frame{name}"


def _fixed(sql: Callable[[], str]) -> Callable[["PricedSession"], str]:
    return lambda _: sql()


class PricedSession(Session):
    derived = {  # noqa: RUF012 - a ClassVar of Session
        "llm_calls": partial(llm_calls, selected=True),
        "_all_llm_calls": partial(llm_calls, selected=False),
        "_all_agent_nodes": _fixed(partial(view, "agent_nodes", nodes="_all_nodes")),
        **{f"_{name}": _fixed(partial(view, name)) for name in _VIEWS},
        **{name: partial(_linked, name) for name in ("_own_attempts", "_attempt_owners", "_pairs", "_twins")},
    }
    uses_own_prices = False
    _rate_tables = 0

    def priced(self, calls: str, *, names: str | None = None) -> str:
        """SQL that adds prices to rows with `timestamp`, `provider`, `model`, `tokens_in` and `tokens_out`.

        `names` is a cheaper query that gives at least every `provider` and `model` among them.
        """
        from verdict_analytics.costs.prices import rate_table

        found = self.rows(f"select distinct coalesce(provider, ''), coalesce(model, '') from ({names or calls}\n)")
        self._rate_tables += 1
        rates = f"_rates_{self._rate_tables}"
        self.register(rates, table := rate_table(found, self._own_prices))
        self.uses_own_prices |= "file" in table["price_source"]
        return view("priced", calls=calls, rates=rates)

    @cached_property
    def _own_prices(self) -> "list[OwnPrice]":
        from verdict_analytics.costs.price_file import read_prices

        return read_prices(self.source.prices) if self.source.prices else []
