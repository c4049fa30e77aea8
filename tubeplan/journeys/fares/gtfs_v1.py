"""GTFS Fares v1: the cheapest sequence of tickets that covers a journey."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from tubeplan.journeys.fares.tariff import FareLeg, Quote
from tubeplan.journeys.journey import NoFare


class Ticket(NamedTuple):
    price: float
    currency: str
    max_transfers: int | None  # None is unlimited
    transfer_seconds: int | None
    agency_id: str


class TicketTariff:
    def __init__(self, document: Mapping[str, Any]) -> None:
        self._tickets = list(map(Ticket._make, document["tickets"]))
        self._rules: dict[str, list[tuple[int, str]]] = document["rules"]
        self._unruled: list[int] = document["unruled"]

    def price_legs(self, legs: Sequence[FareLeg]) -> dict[str, Quote]:
        # best[n] has the cheapest quotes for the first n legs.
        best: list[dict[str, Quote]] = [{} for _ in range(len(legs) + 1)]
        is_covered = [False] * len(legs)
        for end in range(1, len(legs) + 1):
            for start in range(end):
                for price, currency, *_ in self._find_tickets(legs[start:end]):
                    is_covered[start:end] = [True] * (end - start)
                    if previous := best[start].get(currency) if start else Quote(0, 0):
                        quote = Quote(previous.amount + price, previous.ticket_count + 1)
                        best[end][currency] = min(quote, best[end].get(currency, quote))
        if not all(is_covered):
            raise NoFare(f"The feed gives no fare for {legs[is_covered.index(False)].description}.")
        if not best[-1]:
            raise NoFare("The feed has no tickets in one currency that cover this journey.")
        return best[-1]

    def _find_tickets(self, legs: Sequence[FareLeg]) -> list[Ticket]:
        """Return the tickets that cover all of `legs`.

        A ticket with no rules covers only legs that no rule of their agency matches.
        """
        indexes = self._match_rules(legs)
        if not indexes and not any(self._match_rules([leg]) for leg in legs):
            indexes = {index for index in self._unruled if self._matches_agency(index, legs)}
        transfers = [leg for leg in legs[1:] if not leg.is_in_seat]
        elapsed = transfers[-1].depart.timestamp() - legs[0].depart.timestamp() if transfers else 0
        return [
            ticket
            for ticket in map(self._tickets.__getitem__, sorted(indexes))
            if (ticket.max_transfers is None or len(transfers) <= ticket.max_transfers)
            and elapsed <= (ticket.transfer_seconds or math.inf)
        ]

    def _matches_agency(self, index: int, legs: Sequence[FareLeg]) -> bool:
        agency_id = self._tickets[index].agency_id
        return not agency_id or all(leg.line.agency_id in ("", agency_id) for leg in legs)

    def _match_rules(self, legs: Sequence[FareLeg]) -> set[int]:
        """Return the indexes of the tickets that have a matching rule for each of `legs`."""
        zones = {stop.zone_id for leg in legs for stop in leg.stops} - {""}
        origin, destination = legs[0].stops[0].zone_id, legs[-1].stops[-1].zone_id
        matches = []
        for leg in legs:
            contains = defaultdict(set)
            for key in product((leg.line.route_id, ""), (origin, ""), (destination, "")):
                for index, zone in self._rules.get("\t".join(key), ()):
                    contains[index].add(zone)
            matches.append({index for index, own in contains.items() if "" in own or own == zones})
        return {index for index in set.intersection(*matches) if self._matches_agency(index, legs)}
