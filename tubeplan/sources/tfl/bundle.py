"""The last steps of a London network, shared by the rebuild command and `network update`."""

from dataclasses import replace

from tubeplan.places.index import add_place_index
from tubeplan.routing.all_pairs import compute_all_pairs_tables
from tubeplan.sources.tfl.bus_walks import add_buses
from tubeplan.timetable.timetable import Timetable


def complete_network(rail: Timetable, buses: Timetable) -> Timetable:
    """Return `rail` with `buses`, the Floyd-Warshall tables and the index of names."""
    london = add_buses(rail, buses)
    tables = compute_all_pairs_tables(london)
    return add_place_index(replace(london, extras={**london.extras, **tables}))
