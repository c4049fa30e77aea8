"""A `Result` for the terminal: its options, one option's steps, and the comparison table."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.text import Text

from tubeplan.errors import BadInput
from tubeplan.journeys.alternatives import add_tags, get_duration_minutes, get_journey_key
from tubeplan.journeys.journey import Fare, Journey
from tubeplan.journeys.margins import is_risk_notable
from tubeplan.journeys.result import Result
from tubeplan.journeys.wording import format_date, format_duration
from tubeplan.output.comparison import add_comparison
from tubeplan.output.page import CLAUSE_SEPARATOR, LINE_SEPARATOR, Page, format_count, pad_text
from tubeplan.output.steps import add_steps, format_leg_times
from tubeplan.timetable.timetable import Timetable

CURRENCY_SYMBOLS = {"GBP": "£", "USD": "$", "EUR": "€"}


def show_route(timetable: Timetable, result: Result, *, arrive_by: bool = False) -> None:
    """Print the recommended journey with every station that it calls at."""
    _show_result(timetable, result, [result.recommended], 0, arrive_by, is_route=True)


def show_itinerary(
    timetable: Timetable,
    result: Result,
    *,
    arrive_by: bool = False,
    is_window: bool = False,
    max_options: int | None = None,
    option_number: int | None = None,
) -> None:
    """Print a line for each option, and the steps of `option_number` or else the recommended one.

    The recommended journey is first among `max_options`. With `is_window`, all the journeys are
    listed in order of departure.
    """
    recommended_key = get_journey_key(result.recommended)
    others = [each for each in result.journeys if get_journey_key(each) != recommended_key]
    options = [result.recommended, *others][: None if is_window else max_options]
    if is_window:
        result = result._replace(model="exact")  # a window's journeys come from the exact search
        options.sort(
            key=lambda each: each.depart.timestamp() if each.depart else 0, reverse=arrive_by
        )
    index = options.index(result.recommended)
    options = add_tags(options)
    if index:
        options[index] = options[index]._replace(tags=("recommended", *options[index].tags))
    if option_number is not None and not 1 <= option_number <= len(options):
        count_text = format_count(len(options), "option")
        raise BadInput(f"--option is {option_number}, but the result has {count_text}.")
    index = index if option_number is None else option_number - 1
    _show_result(timetable, result, options, index, arrive_by, is_route=False)


def _show_result(
    timetable: Timetable,
    result: Result,
    options: Sequence[Journey],
    selected_index: int,
    arrive_by: bool,
    *,
    is_route: bool,
) -> None:
    page, journey = Page(timetable), options[selected_index]
    depart = options[0].depart
    subtitle = (
        format_date(depart) if depart else f"{result.service} · typical waits, not departures"
    )
    title = f"{result.origin} → {result.destination}"
    if not journey.legs:
        page.add_heading(title, subtitle)
        page.add_notices(result.notices)
        page.show()
        return
    page.add_heading(title, subtitle)
    _add_options(page, options, selected_index, is_numbered=not is_route)
    page.add()
    leg_notices = {notice for leg in result.recommended.legs for notice in leg.notices}
    if notices := [notice for notice in result.notices if notice not in leg_notices]:
        page.add_notices(notices)
        page.add()
    if selected_index:
        page.add(Text(f"Option {selected_index + 1}", "bold"))
    add_steps(page, timetable, journey, result.origin, with_calls=is_route)
    page.add()
    if footnotes := list(_format_footnotes(journey, arrive_by)):
        for footnote in footnotes:
            page.add(footnote)
        page.add()
    if result.explanation:
        from tubeplan.output.explain import add_explanation, add_scores

        add_explanation(page, result.explanation)
        add_scores(page, result.scores, arrive_by=arrive_by)
    add_comparison(page, result, options, with_departures=arrive_by)
    page.show()


def _add_options(
    page: Page, options: Sequence[Journey], selected_index: int, *, is_numbered: bool
) -> None:
    """Add a row for each of `options`, or two rows each if one would overflow the page."""
    times = [format_leg_times(journey) for journey in options]
    departures = _align_right([each[0][0] for each in times])
    arrivals = _align_right([each[-1][1] for each in times])
    durations = _align_right([format_duration(get_duration_minutes(each)) for each in options])
    fares = _align_right([_format_money(j.fare, j.fare.amount) if j.fare else "" for j in options])
    numbers = _align_right([f"{n}  " * is_numbered for n in range(1, len(options) + 1)])
    paths = [
        Text(LINE_SEPARATOR).join(page.format_badges(leg.lines) for leg in journey.rides)
        or Text("walk")
        for journey in options
    ]
    path_width = max(path.cell_len for path in paths)
    for index, journey in enumerate(options):
        span = f"{departures[index]} → {arrivals[index]}  " * bool(journey.depart)
        summary = Text(span + durations[index], "bold" * (index == selected_index))
        fare = Text(fares[index] and f"  {fares[index]}")
        labels = Text(", ".join(_list_labels(options, index, index == selected_index)), "green")
        path, width = paths[index], page.width - len(numbers[index])
        row, compact_row = (
            Text.assemble(summary, "  ", each, fare) for each in (pad_text(path, path_width), path)
        )
        suffix = Text.assemble("  " * bool(labels), labels)
        second_row = Text(CLAUSE_SEPARATOR).join(filter(None, [path, labels]))
        layouts = [[row + suffix], [compact_row + suffix], [row, labels]] * (row.cell_len <= width)
        rows = next(
            (layout for layout in layouts if layout[0].cell_len <= width),
            [summary + fare, second_row],
        )
        for prefix, text in zip([numbers[index], " " * len(numbers[index])], rows, strict=False):
            page.add(text, prefix)


def _list_labels(options: Sequence[Journey], index: int, has_steps: bool) -> Iterator[str]:
    """Yield the tags of option `index`, and what a reader would miss unless it `has_steps`."""
    journey, first_depart = options[index], options[0].depart
    if journey.depart and first_depart and journey.depart.date() != first_depart.date():
        yield f"on {format_date(journey.depart)}"
    yield from journey.tags
    lines = [leg.lines for leg in journey.rides]
    similar = [each for each in options[:index] if [leg.lines for leg in each.rides] == lines]
    if similar and (station := _find_distinct_station(journey, similar)):
        yield f"via {station}"
    if any(leg.realtime for leg in journey.legs):
        yield "live"
    risks = [leg.miss_probability or 0 for leg in journey.legs if is_risk_notable(journey, leg)]
    if risks and not has_steps:
        yield f"{max(risks):.0%} miss a change"


def _find_distinct_station(journey: Journey, others: Sequence[Journey]) -> str | None:
    """Return a station that tells `journey` from `others`: an end of a ride, or else a call."""
    for is_end_only in (True, False):
        names, *other_names = (
            [
                name
                for leg in each.rides
                for name in ((leg.stations[0], leg.stations[-1]) if is_end_only else leg.stations)
            ]
            for each in (journey, *others)
        )
        if distinct := [name for name in names if not any(name in each for each in other_names)]:
            return distinct[0]
    return None


def _align_right(texts: Sequence[str]) -> list[str]:
    width = max(map(cell_len, texts))
    return [" " * (width - cell_len(text)) + text for text in texts]


def _format_footnotes(journey: Journey, arrive_by: bool) -> Iterator[Text | str]:
    if arrive_by and journey.allow_minutes:
        margin = format_duration(journey.allow_minutes)
        yield f"Nine times in ten it arrives at most {margin} later than this."
    margins = [
        (journey.way_in_minutes, "from the street to the train"),
        (journey.way_out_minutes, "to get out"),
    ]
    if parts := [
        f"{format_duration(minutes)} {purpose}" for minutes, purpose in margins if minutes
    ]:
        yield f"Add about {' and '.join(parts)}."
    if journey.fare or journey.fare_note:
        sentences = journey.fare and _format_fare(journey.fare), journey.fare_note
        yield Text(" ".join(filter(None, sentences)), "dim")


def _format_money(fare: Fare, amount: float) -> str:
    if symbol := CURRENCY_SYMBOLS.get(fare.currency):
        return f"{symbol}{amount:.2f}"
    return f"{amount:.2f}".removesuffix(".00") + f" {fare.currency}"


def _format_fare(fare: Fare) -> str:
    zones = [str(zone) for zone in dict.fromkeys(fare.zones)]
    period = {True: " peak", False: " off-peak", None: ""}[fare.peak]
    parts = [f"Fare {_format_money(fare, fare.amount)}{period}"]
    parts += [f"zone{'s' * (len(zones) > 1)} {'-'.join(zones)}"] * bool(zones)
    parts += [f"daily cap {_format_money(fare, fare.daily_cap)}"] if fare.daily_cap else []
    return ", ".join(parts) + (f" (prices from {fare.prices_from})." if fare.prices_from else ".")
