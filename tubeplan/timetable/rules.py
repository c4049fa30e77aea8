"""Transfer rules for specific routes or trips, compiled to plain transfers between stops.

The trips that a rule names call at a copy of the platform, so a router needs no rules.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from tubeplan.arrays import IntArray, build_indptr, expand_csr_rows, factorize, mark_run_starts
from tubeplan.errors import BadInput
from tubeplan.timetable.records import Stop

ANY = FORBIDDEN = -1
MAX_TRANSFERS = 20_000_000


class TripSelector(NamedTuple):
    """One side of a rule: the trips that it matches at a platform."""

    platform: int
    route: int = ANY
    trip: int = ANY


class Rule(NamedTuple):
    start: TripSelector
    end: TripSelector
    seconds: int  # or FORBIDDEN
    step_free_seconds: int

    @property
    def specificity(self) -> tuple[int, int]:
        """The rule's rank in the GTFS reference: the trips that it names, then the routes."""
        trips = sum(selector.trip != ANY for selector in (self.start, self.end))
        return trips, sum(
            selector.trip == ANY != selector.route for selector in (self.start, self.end)
        )


class ExpandedRules(NamedTuple):
    stops: list[Stop]
    call_stop: IntArray
    transfers: IntArray


def expand_rules(
    stops: Sequence[Stop],
    transfers: IntArray,
    rules: Sequence[Rule],
    call_stop: IntArray,
    call_route: IntArray,
    call_trip: IntArray,
) -> ExpandedRules:
    """Apply `rules` over the default `transfers`. Of two equally specific rules, the later wins."""
    if not rules:
        return ExpandedRules(list(stops), call_stop, transfers)
    rule_selectors = {selector for rule in rules for selector in (rule.start, rule.end)}
    call_stop, copies = _create_copies(len(stops), rule_selectors, call_stop, call_route, call_trip)
    selectors = [*map(TripSelector, range(len(stops))), *copies]
    covered = defaultdict(list)
    for stop, (platform, route, trip) in enumerate(selectors):
        for selector in {
            TripSelector(platform),
            TripSelector(platform, route),
            TripSelector(platform, ANY, trip),
        }:
            covered[selector].append(stop)

    def list_stops(selector: TripSelector) -> list[int]:
        return covered[selector if selector.trip == ANY else selector._replace(route=ANY)]

    defaults = expand_pairs(transfers, np.array([selector.platform for selector in selectors]))
    rule_rows = [
        (*pair, rule.seconds, rule.step_free_seconds)
        for rule in sorted(rules, key=lambda rule: rule.specificity)[::-1]
        for pair in product(list_stops(rule.start), list_stops(rule.end))
    ]
    table = deduplicate_pairs(np.concatenate([np.array(rule_rows, int).reshape(-1, 4), defaults]))
    added = [stops[copy.platform]._replace(copy_of=copy.platform) for copy in copies]
    return ExpandedRules([*stops, *added], call_stop, table[table[:, 2] != FORBIDDEN])


def deduplicate_pairs(table: IntArray) -> IntArray:
    """Return the first row of `table` for each pair in its first two columns, sorted by pair."""
    keys = table[:, 0].astype(np.int64) << 32 | table[:, 1]
    order = keys.argsort(kind="stable")
    return table[order[mark_run_starts(keys[order])]]


def expand_pairs(table: IntArray, owner: IntArray) -> IntArray:
    """Return each row of `table`, a pair of owners, repeated for all pairs of their items."""
    items = owner.argsort(kind="stable")
    indptr = build_indptr(owner[items], int(owner.max()) + 1)
    counts = np.diff(indptr)
    if counts[table[:, 0]] @ counts[table[:, 1]] > MAX_TRANSFERS:
        raise BadInput(f"The network has over the limit of {MAX_TRANSFERS:,} ways to change.")
    for side in (0, 1):
        row, item = expand_csr_rows(indptr, table[:, side])
        table = table[row]
        table[:, side] = items[item]
    return table


def _create_copies(
    stop_count: int,
    rule_selectors: set[TripSelector],
    call_stop: IntArray,
    call_route: IntArray,
    call_trip: IntArray,
) -> tuple[IntArray, list[TripSelector]]:
    """Return the new `call_stop`, and the selector of each platform copy."""
    has_rule = np.zeros(stop_count, bool)
    has_rule[[selector.platform for selector in rule_selectors]] = True
    calls = np.flatnonzero(has_rule[call_stop])
    platform = call_stop[calls].astype(np.int64)

    def keep_named(values: IntArray, pairs: list[tuple[int, int]]) -> IntArray:
        keys = np.array([-1, *sorted(stop << 32 | value for stop, value in pairs if value != ANY)])
        queries = platform << 32 | values
        return np.where(keys[keys.searchsorted(queries, "right") - 1] == queries, values, ANY)

    route = keep_named(
        call_route[calls], [(p.platform, p.route) for p in rule_selectors if p.trip == ANY]
    )
    trip = keep_named(call_trip[calls], [(p.platform, p.trip) for p in rule_selectors])
    needs_copy = (route != ANY) | (trip != ANY)
    calls = calls[needs_copy]
    rows: IntArray = np.stack([platform, route, trip], axis=1)[needs_copy]
    first, copy = factorize(
        rows[:, 0] << 32 | np.where(rows[:, 2] == ANY, rows[:, 1], 2**31 + rows[:, 2])
    )
    call_stop = call_stop.copy()
    call_stop[calls] = stop_count + copy
    return call_stop, list(map(TripSelector._make, rows[first].tolist()))
