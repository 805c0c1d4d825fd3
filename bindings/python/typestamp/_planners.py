"""Keeps a planner that has the table's current facts."""

from types import EllipsisType

from . import _core
from ._values import Item


class Planners:
    """For one `attach`. The next makes new ones, so no thread can bring the old rules back."""

    def __init__(self, rules: _core.Rules, table: str, time_to_live: str | EllipsisType | None) -> None:
        if not isinstance(time_to_live, str | EllipsisType | None):
            raise TypeError("time_to_live is the name of the table's attribute for that, or None if it has none")
        self._rules, self._table = rules, table
        self._declared = {} if time_to_live is ... else {"timeToLive": {"Known": time_to_live}}
        self.keys: list[str] = rules.call("attributes", None)[1]
        self._latest = self._new(None)

    def _new(self, facts: Item | None) -> tuple[_core.Planner, Item | None]:
        return _core.Planner(self._rules, self._table, (facts or {}) | self._declared), facts

    def knowing(self, facts: Item | None) -> _core.Planner:
        latest = self._latest
        if latest[1] is not facts:
            latest = self._latest = self._new(facts)
        return latest[0]
