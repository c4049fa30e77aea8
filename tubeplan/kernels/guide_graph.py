"""The graph on which the encoder estimates the minutes left, for a search on the timetable.

It has the nodes of the frequency graph, and one for being on board at each slot. So its size is
linear in the network's, however long the routes are. Its edges run backwards.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.tubeplan.kernels.buffers import as_float64, as_int32
from cython.cimports.tubeplan.kernels.graph import Graph
from cython.cimports.tubeplan.kernels.routes import CAN_ALIGHT, CAN_BOARD, RouteTable, TransferTable

# CSR rows under construction. With no `heads`, adding an edge only counts it.
Rows = cython.struct(indptr=cython.p_int, heads=cython.p_int, weights=cython.p_double)


def build_guide_graph(
    table: RouteTable,
    transfers: TransferTable,
    span: tuple[int, int],
    max_wait: cython.int,
    cost_unit: cython.double,
    penalty_unit: cython.double,
) -> Graph:
    """Return the graph of the trips in `span`. Weights are as `routing.objective` encodes them."""
    summary = _summarize_routes(table, span[0], span[1], max_wait)
    graph: Graph = Graph.__new__(Graph)
    graph.node_count = 2 * table.stop_count + table.slot_count
    graph.layered_node_count = table.stop_count
    indptr = np.zeros(graph.node_count + 2, np.int32)
    # A counting sort: the first pass counts each node's edges, and the second stores them.
    rows = Rows(as_int32(indptr) + 2, cython.NULL, cython.NULL)
    _add_edges(rows, table, transfers, summary, cost_unit, penalty_unit)
    indptr.cumsum(dtype=np.int32, out=indptr)
    edge_count = indptr.item(len(indptr) - 1)
    graph.heads, graph.weights = np.empty(edge_count, np.int32), np.empty(edge_count)
    rows = Rows(as_int32(indptr) + 1, as_int32(graph.heads), as_float64(graph.weights))
    _add_edges(rows, table, transfers, summary, cost_unit, penalty_unit)
    graph.indptr = indptr[:-1]
    graph.bucket_width = graph.weights.mean() / 8 if edge_count else 1
    return graph


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _add_edge(rows: Rows, tail: cython.int, head: cython.int, weight: cython.double) -> cython.int:
    if rows.heads != cython.NULL:
        rows.heads[rows.indptr[tail]], rows.weights[rows.indptr[tail]] = head, weight
    rows.indptr[tail] += 1
    return 0


@cython.cfunc
def _add_edges(
    rows: Rows,
    table: RouteTable,
    transfers: TransferTable,
    summary: Any,
    cost_unit: cython.double,
    penalty_unit: cython.double,
) -> cython.int:
    arrivals, departures, waits = as_int32(summary[0]), as_int32(summary[1]), as_int32(summary[2])
    first_waiting_node: cython.int = table.stop_count
    with cython.nogil:
        for stop in range(table.stop_count):
            for transfer in range(transfers.first[stop], transfers.first[stop + 1]):
                penalty = transfers.penalty[transfer]
                weight = (transfers.duration[transfer] + penalty) * cost_unit
                weight += penalty * penalty_unit + 1
                _add_edge(rows, first_waiting_node + transfers.to_stop[transfer], stop, weight)
        for route in range(table.route_count):
            first_slot, end_slot = table.route_slots[route], table.route_slots[route + 1]
            for slot in range(first_slot, end_slot):
                on_board: cython.int = 2 * table.stop_count + slot
                if waits[slot] >= 0:
                    weight = (waits[slot] + arrivals[slot + 1] - departures[slot]) * cost_unit
                    _add_edge(
                        rows, on_board + 1, first_waiting_node + table.slot_stop[slot], weight
                    )
                if first_slot < slot < end_slot - 1:
                    weight = (arrivals[slot + 1] - arrivals[slot]) * cost_unit
                    _add_edge(rows, on_board + 1, on_board, weight)
                if table.slot_flags[slot] & CAN_ALIGHT:
                    _add_edge(rows, table.slot_stop[slot], on_board, 0)
    return 0


def _summarize_routes(
    table: RouteTable, start: cython.int, end: cython.int, max_wait: cython.int
) -> tuple[Any, Any, Any]:
    """Return each slot's arrival, departure and wait, by the trips from `start` to `end`.

    The times are those of one such trip, or else of the next. The wait is half the headway of all
    trips from the slot's stop to its next stop, or -1 where the route cannot be boarded.
    """
    columns = np.zeros((4, table.slot_count), np.int32)
    arrivals, departures = as_int32(columns[0]), as_int32(columns[1])
    waits, trip_counts = as_int32(columns[2]), as_int32(columns[3])
    with cython.nogil:
        for route in range(table.route_count):
            first_slot = table.route_slots[route]
            length, end_trip = (
                table.route_slots[route + 1] - first_slot,
                table.route_trips[route + 1],
            )
            first, last = (
                table.find_trip(route, length // 2, start),
                table.find_trip(route, length // 2, end),
            )
            trip = min((first + last) // 2, end_trip - 1)
            for position in range(length):
                slot = first_slot + position
                arrivals[slot], trip_counts[slot] = table.get_arrival(trip, position), last - first
                departures[slot] = table.get_departure(trip, position)
                has_trips: cython.bint = table.get_departure(end_trip - 1, position) >= start
                waits[slot] = 0 if has_trips and table.slot_flags[slot] & CAN_BOARD else -1
        for stop in range(table.stop_count):
            slots = table.boarding_slots + table.boarding_indptr[stop]
            slot_count = table.boarding_indptr[stop + 1] - table.boarding_indptr[stop]
            for item in range(slot_count):
                trip_count: cython.int = 0
                for other in range(slot_count):
                    if table.slot_stop[slots[other] + 1] == table.slot_stop[slots[item] + 1]:
                        trip_count += trip_counts[slots[other]]
                if waits[slots[item]] == 0:
                    waits[slots[item]] = max_wait
                    if trip_counts[slots[item]]:
                        waits[slots[item]] = min((end - start) // (2 * trip_count), max_wait)
    return columns[0], columns[1], columns[2]
