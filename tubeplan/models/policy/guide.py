"""The settings of the guide graph, on which the encoder runs for a search on the timetable."""

from tubeplan.kernels import guide_graph
from tubeplan.kernels.graph import Graph
from tubeplan.kernels.routes import RouteTable, TransferTable
from tubeplan.routing.objective import COST_UNIT, PENALTY_UNIT
from tubeplan.timetable.calendar import HOUR_SECONDS

SUMMARY_SECONDS = 2 * HOUR_SECONDS
# At most the look-ahead's slack, so that it keeps a timed connection to a rare trip.
MAX_WAIT_SECONDS = 10 * 60


def build_guide_graph(routes: RouteTable, transfers: TransferTable, start: int) -> Graph:
    """Return the backward graph of the trips that run from `start`, in relative seconds."""
    span = start, start + SUMMARY_SECONDS
    graph: Graph = guide_graph.build_guide_graph(
        routes, transfers, span, MAX_WAIT_SECONDS, COST_UNIT, PENALTY_UNIT
    )
    return graph
