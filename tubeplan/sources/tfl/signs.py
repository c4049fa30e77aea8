"""The destination and via text of trains whose last station does not identify their route."""

from collections.abc import Mapping

from tubeplan.sources.tfl.lines import RAIL_LINES
from tubeplan.sources.tfl.runs import Run
from tubeplan.timetable.records import Sign

# By line, in order of preference: the train is "via" the first station ahead that is in a set.
SIGNPOSTS = {
    "northern": [{"Bank", "Charing Cross"}],
    "circle": [
        {"King's Cross St. Pancras", "Tower Hill", "Victoria", "High Street Kensington"},
        {"Paddington"},
    ],
}
TRAM_LOOP_SIGN = "West Croydon"
HAINAULT_LOOP = {"Hainault", "Grange Hill", "Woodford"}


def build_call_signs(run: Run, station_names: Mapping[str, str]) -> list[Sign]:
    """Return a sign for each call of `run`. `station_names` is by stop id."""
    names = [station_names[stop] for stop in run.stops]
    if run.line in RAIL_LINES or run.line == "tram":
        return _build_terminus_signs(names, run.towards)
    signposts = SIGNPOSTS.get(run.line, [])
    if run.line == "central" and names[-1] in HAINAULT_LOOP and "Leytonstone" in names:
        signposts = [{"Hainault"}] if names[-1] == "Woodford" else [{"Newbury Park", "Woodford"}]
    signs = []
    for call in range(len(names)):
        via_names = (
            name for via_set in signposts for name in names[call + 1 : -1] if name in via_set
        )
        signs.append(Sign(via=next(via_names, "")))
    return signs


def _build_terminus_signs(names: list[str], towards: str) -> list[Sign]:
    """Return signs for `towards`. A trip round a loop first names the loop's far side."""
    midpoint = 0
    if names[0] == names[-1]:
        midpoint = names.index(TRAM_LOOP_SIGN) if TRAM_LOOP_SIGN in names else len(names) // 2
    return [Sign(names[midpoint])] * midpoint + [Sign(towards)] * (len(names) - midpoint)
