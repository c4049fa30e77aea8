"""GTFS Fares v2: leg rules select products, and transfer rules combine consecutive legs."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from tubeplan.journeys.fares.tariff import FareLeg, Quote
from tubeplan.journeys.journey import NoFare

FROM_LEG_PLUS_TRANSFER, BOTH_LEGS_PLUS_TRANSFER, TRANSFER_ONLY = range(3)  # fare_transfer_type


class LegRule(NamedTuple):
    network: str
    from_area: str
    to_area: str
    from_timeframe: str
    to_timeframe: str
    group: str
    product: str
    priority: int
    is_transfer_only: bool
    unsupported_column: str


class TransferRule(NamedTuple):
    from_group: str
    to_group: str
    product: str
    transfer_type: int
    max_count: float | None
    max_seconds: int | None
    duration_type: int


class Payment(NamedTuple):
    currency: str
    medium: str  # "" where no product names one


class ProductTariff:
    def __init__(self, document: Mapping[str, Any]) -> None:
        self._document = document
        self._products: dict[str, list[tuple[float, str, str]]] = document["products"]
        self._leg_rules: dict[tuple[str, ...], list[LegRule]] = defaultdict(list)
        for row in document["leg_rules"]:
            self._leg_rules[tuple(row[:3])].append(LegRule._make(row))
        self._listed_values = [set(column) for column in zip(*self._leg_rules, strict=True)]
        self._transfer_rules: dict[tuple[str, ...], list[TransferRule]] = defaultdict(list)
        for row in document["transfer_rules"]:
            self._transfer_rules[tuple(row[:2])].append(TransferRule._make(row))
        self._listed_groups = [{key[side] for key in self._transfer_rules} for side in (0, 1)]

    def price_legs(self, legs: Sequence[FareLeg]) -> dict[str, Quote]:
        legs = self._join_legs(legs)
        rules = [self._match_leg_rules(leg) for leg in legs]
        prices = [row for own in rules for rule in own for row in self._products[rule.product]]
        currencies = dict.fromkeys(currency for _, currency, _ in prices)
        media = dict.fromkeys(medium for _, _, medium in prices if medium) or [""]
        quotes = {}
        for currency in currencies:
            totals = {m: self._find_min_total(legs, rules, Payment(currency, m)) for m in media}
            medium = min(totals, key=totals.__getitem__)
            if (total := totals[medium]) < math.inf:
                medium_name = self._document["media"].get(medium) or medium
                note = f"Paid by {medium_name}." if len(set(totals.values())) > 1 else ""
                quotes[currency] = Quote(max(total, 0), 1, note)
        if not quotes:
            raise NoFare("The feed has no fare medium and currency that cover this journey.")
        return quotes

    def _get_network(self, leg: FareLeg) -> str:
        return str(self._document["networks"].get(leg.line.route_id, ""))

    def _join_legs(self, legs: Sequence[FareLeg]) -> list[FareLeg]:
        """Return `legs`, merging those that a join rule or one vehicle and network connects."""
        joined = [legs[0]]
        for leg in legs[1:]:
            previous = joined[-1]
            networks = [self._get_network(previous), self._get_network(leg)]
            if (leg.is_in_seat and networks[0] == networks[1]) or any(
                rule_networks == networks
                and (from_stops is None or previous.stops[-1].stop_id in from_stops)
                and (to_stops is None or leg.stops[0].stop_id in to_stops)
                for *rule_networks, from_stops, to_stops in self._document["join_rules"]
            ):
                joined[-1] = previous._replace(
                    stops=[*previous.stops, *leg.stops],
                    arrive=leg.arrive,
                    description=f"{previous.description}, then {leg.description}",
                )
            else:
                joined.append(leg)
        return joined

    def _match_leg_rules(self, leg: FareLeg) -> list[LegRule]:
        """Return the rules for `leg` that have a price. Raise NoFare if there are none."""
        areas = (self._document["areas"].get(leg.stops[end].stop_id, [""]) for end in (0, -1))
        values = [[self._get_network(leg)], *areas]
        if self._document["has_priority"]:  # a blank matches every value
            rules = self._filter_leg_rules(leg, [{*own, ""} for own in values])
            top_priority = max((rule.priority for rule in rules), default=0)
            rules = [rule for rule in rules if rule.priority == top_priority]
        else:  # a blank matches the values that no rule lists, if there is no exact match
            defaults = [
                {value if value in listed else "" for value in own}
                for own, listed in zip(values, self._listed_values, strict=True)
            ]
            rules = self._filter_leg_rules(leg, values) or self._filter_leg_rules(leg, defaults)
        if not rules:
            raise NoFare(f"No row of fare_leg_rules.txt matches {leg.description}.")
        if column := max(rule.unsupported_column for rule in rules):
            raise NoFare(f"The fare of {leg.description} depends on {column}, which is not read.")
        if not (priced := [rule for rule in rules if rule.product in self._products]):
            raise NoFare(
                f"fare_products.txt has no price for {leg.description} "
                "in the default rider category."
            )
        return priced

    def _filter_leg_rules(self, leg: FareLeg, values: Sequence[Collection[str]]) -> list[LegRule]:
        return [
            rule
            for key in product(*map(sorted, values))
            for rule in self._leg_rules.get(key, ())
            if self._is_in_timeframe(rule.from_timeframe, leg.depart)
            and self._is_in_timeframe(rule.to_timeframe, leg.arrive)
        ]

    def _is_in_timeframe(self, group: str, time: datetime) -> bool:
        """Return whether `group` is blank or includes `time`.

        A date outside the services' dates is treated as its weekday in the ordinary week.
        """
        if not group:
            return True
        document = self._document
        day = time.toordinal() - document["first_day"]
        if not 0 <= day < document["day_count"]:
            day = document["ordinary_monday"] + time.weekday() - document["first_day"]
            day = day if 0 <= day < document["day_count"] else day % 7
        seconds = time.hour * 3600 + time.minute * 60 + time.second
        return any(
            own == group
            and start <= seconds < end
            and int(document["services"][key], 16) >> day & 1
            for own, key, start, end in document["timeframes"]
        )

    def _get_price(self, product_id: str, payment: Payment) -> float:
        """Return the price of `product_id`: 0 if it is blank, and infinite if it is unavailable."""
        amounts = (
            amount
            for amount, currency, medium in self._products.get(product_id, ())
            if currency == payment.currency and medium in ("", payment.medium)
        )
        return min(amounts, default=math.inf if product_id else 0)

    def _find_min_total(
        self, legs: Sequence[FareLeg], rules: Sequence[Sequence[LegRule]], payment: Payment
    ) -> float:
        """Return the lowest total over each leg's choice among its `rules`."""

        @cache
        def price_from(index: int, rule: LegRule, run_start: int, is_paid: bool) -> float:
            """Return the total from leg `index` onwards, where that leg uses `rule`.

            The legs from `run_start` are joined by transfers within one leg group. `is_paid` says
            that a transfer has already accounted for the product of this leg.
            """
            if rule.is_transfer_only and not is_paid:
                return math.inf
            price = 0 if is_paid else self._get_price(rule.product, payment)
            if index + 1 == len(legs):
                return price
            totals = []
            for onward in rules[index + 1]:
                first = run_start if onward.group == rule.group else index
                onward_start = run_start if onward.group == rule.group else index + 1
                transfers = self._match_transfers(rule, onward, legs[first : index + 2], payment)
                options = [
                    price * (transfer.transfer_type != TRANSFER_ONLY)
                    + self._get_price(transfer.product, payment)
                    + self._get_onward_price(transfer, onward, payment)
                    + price_from(index + 1, onward, onward_start, True)
                    for transfer in transfers
                    if price < math.inf
                ]
                totals += options or [price + price_from(index + 1, onward, index + 1, False)]
            return min(totals)

        return min(price_from(0, rule, 0, False) for rule in rules[0])

    def _get_onward_price(self, transfer: TransferRule, onward: LegRule, payment: Payment) -> float:
        is_charged = transfer.transfer_type == BOTH_LEGS_PLUS_TRANSFER
        return self._get_price(onward.product, payment) if is_charged else 0

    def _match_transfers(
        self, rule: LegRule, onward: LegRule, legs: Sequence[FareLeg], payment: Payment
    ) -> Iterator[TransferRule]:
        """Yield the rules for the last transfer of `legs`, whose limits count from the first."""
        if not (rule.group and onward.group):
            return
        groups = rule.group, onward.group
        defaults = tuple(
            group if group in listed else ""
            for group, listed in zip(groups, self._listed_groups, strict=True)
        )
        candidates = [
            transfer
            for transfer in self._transfer_rules.get(defaults, ())
            if len(legs) - 1 <= (transfer.max_count or math.inf)
            and _measure_duration(legs, transfer.duration_type)
            <= (transfer.max_seconds or math.inf)
            and self._get_price(transfer.product, payment) < math.inf
        ]
        min_count = min((each.max_count or math.inf for each in candidates), default=0)
        yield from (each for each in candidates if (each.max_count or math.inf) == min_count)


def _measure_duration(legs: Sequence[FareLeg], duration_type: int) -> float:
    """Return the seconds from the first of `legs` to the last, as duration_limit_type defines."""
    start = legs[0].depart if duration_type in (0, 1) else legs[0].arrive
    end = legs[-1].arrive if duration_type in (0, 3) else legs[-1].depart
    return end.timestamp() - start.timestamp()
