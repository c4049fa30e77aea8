"""Selection and tagging of an itinerary's options. docs/journeys.md states the rules."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import groupby, pairwise

from tubeplan.journeys.journey import Journey
from tubeplan.routing.exact import get_allowance_seconds

MAX_EXTRA_RIDES = 1
MIN_DISTINCT_STATIONS = 3  # two paths are different options if one has this many of its own
# An option is "much quicker" if its duration is shorter by both of these.
MIN_SAVED_MINUTES, MIN_SAVED_SHARE = 5.0, 0.15
MAX_QUICKER_EXTRA_MINUTES = 20.0  # the cost that it may have above the best option's


def compute_allowance(best_minutes: float) -> float:
    """Return the minutes by which an option's cost may exceed that of the best."""
    return get_allowance_seconds(60 * best_minutes) / 60


def get_duration_minutes(journey: Journey) -> float:
    """Return the difference of the printed arrival and departure, or `minutes` without them."""
    if journey.depart and journey.arrive:
        return journey.arrive.timestamp() // 60 - journey.depart.timestamp() // 60
    return journey.minutes


def get_journey_key(journey: Journey) -> Hashable:
    """Return a key that is equal for the same legs at the same times, whatever their notices."""
    return tuple((leg.lines, leg.station_ids, leg.depart, leg.arrive) for leg in journey.legs)


def select_options(
    candidates: Iterable[Journey], max_count: int, quicker_candidates: Iterable[Journey] = ()
) -> list[Journey]:
    """Return up to `max_count` distinct options. `candidates` are sorted by cost, and read lazily.

    One of `quicker_candidates` is added if it is much quicker than every option, even if it takes
    the same path at a later time. It displaces the last option if there are `max_count` already.
    """
    options: list[Journey] = []
    accepted: list[Journey] = []
    for journey in candidates:
        best = options[0] if options else journey
        if journey.cost_minutes > best.cost_minutes + compute_allowance(best.minutes):
            break
        if options and not _is_reasonable(journey, best):
            continue
        if not any(_is_redundant(journey, other) for other in accepted):
            options.append(journey)
        accepted.append(journey)
        if len(options) == max_count:
            break
    for journey in quicker_candidates if options and max_count > 1 else ():
        if (
            journey.cost_minutes <= options[0].cost_minutes + MAX_QUICKER_EXTRA_MINUTES
            and all(is_much_quicker(journey, option) for option in options)
            and _is_reasonable(journey, options[0])
        ):
            options[max_count - 1 :] = [journey]
            break
    return options


def compute_min_saving(duration_minutes: float) -> float:
    """Return the minutes that an option must save on `duration_minutes` to be much quicker."""
    return max(MIN_SAVED_MINUTES, MIN_SAVED_SHARE * duration_minutes)


def is_much_quicker(journey: Journey, other: Journey) -> bool:
    duration = get_duration_minutes(other)
    return duration - get_duration_minutes(journey) >= compute_min_saving(duration)


def is_same_option(first: Journey, second: Journey) -> bool:
    """Return whether the paths differ only by a station or two, or by where they change."""
    first_names, second_names = (
        {name for leg in journey.legs for name in leg.stations} for journey in (first, second)
    )
    distinct_counts = len(first_names - second_names), len(second_names - first_names)
    if max(distinct_counts) < MIN_DISTINCT_STATIONS:
        return True
    has_same_lines = len(first.rides) == len(second.rides) and _contains_lines(first, second)
    return has_same_lines and min(distinct_counts) < MIN_DISTINCT_STATIONS


def add_tags(options: Sequence[Journey]) -> list[Journey]:
    """Return `options` with each tag on all that are best by its measure.

    A measure on which all options are equal gives no tag, so a sole option has none. None is
    "cheapest" unless all fares are known and in one currency.
    """
    measures: dict[str, Callable[[Journey], float]] = {
        "fastest": lambda journey: round(get_duration_minutes(journey), 2),
        "fewest changes": lambda journey: journey.changes,
    }
    if len({option.fare and option.fare.currency for option in options}) == 1:
        measures["cheapest"] = lambda journey: journey.fare.amount if journey.fare else 0
    tags: list[list[str]] = [[] for _ in options]
    for tag, measure in measures.items():
        if len(set(values := list(map(measure, options)))) > 1:
            for option_tags, value in zip(tags, values, strict=True):
                option_tags += [tag] * (value == min(values))
    return [option._replace(tags=tuple(each)) for option, each in zip(options, tags, strict=True)]


def _is_reasonable(journey: Journey, best: Journey) -> bool:
    """Return whether `journey` has no needless ride, loop or walk, compared with `best`."""
    walk_minutes, best_walk_minutes = (
        sum(leg.minutes for leg in each.legs if not leg.lines) for each in (journey, best)
    )
    return (
        len(journey.rides) <= len(best.rides) + MAX_EXTRA_RIDES
        and _count_revisits(journey) <= _count_revisits(best)  # a via or a lift can require one
        and (not journey.rides or walk_minutes <= max(journey.minutes / 2, best_walk_minutes))
        and not any(
            (a.lines, a.towards, a.via) == (b.lines, b.towards, b.via)
            for a, b in pairwise(journey.rides)
        )
    )


def _is_redundant(journey: Journey, better: Journey) -> bool:
    if len(journey.rides) < len(better.rides) and _count_walks(journey) <= _count_walks(better):
        return False  # it saves a change, and not by walking
    adds_ride = len(journey.rides) > len(better.rides) > 0 and _contains_lines(journey, better)
    return adds_ride or is_same_option(journey, better)


def _count_walks(journey: Journey) -> int:
    return len(journey.legs) - len(journey.rides)


def _contains_lines(journey: Journey, other: Journey) -> bool:
    """Return whether the lines of `other` are a subsequence of those of `journey`."""
    rides = iter(journey.rides)
    return all(any(set(leg.lines) & set(ride.lines) for ride in rides) for leg in other.rides)


def _count_revisits(journey: Journey) -> int:
    stations = [key for key, _ in groupby(s for leg in journey.legs for s in leg.station_ids)]
    return len(stations) - len(set(stations))
