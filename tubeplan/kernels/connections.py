"""The connections of a time span, linked for a profile scan. See profile_scan.py.

A connection is one trip between two consecutive calls. A scan keeps its labels in rows. Each row is
reused once its last reader has been scanned, so the rows fit in the processor's cache.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.tubeplan.kernels.buffers import as_int32, as_uint8
from cython.cimports.tubeplan.kernels.connections import (
    CONNECTIONS_AHEAD,
    TRANSFERS_AHEAD,
    Connection,
)
from cython.cimports.tubeplan.kernels.routes import (
    CAN_ALIGHT,
    CAN_BOARD,
    RouteTable,
    TransferTable,
)

UNREACHED_ROW = cython.declare(cython.int, 0)  # never written
UNREAD_ROW = cython.declare(cython.int, 1)
Departure = cython.struct(time=cython.int, row=cython.int)  # the row is -1 until it has a reader


class ConnectionTable:
    """The connections from `earliest` to `latest` by departure, with times from `earliest`.

    The array that ends at `transfer_rows_end` has the `waiting_row` that each transfer from each
    connection catches. `is_cyclic` marks a connection that reads a row which is not written yet.
    """

    def __init__(
        self, routes: RouteTable, transfers: TransferTable, earliest: int, latest: int
    ) -> None:
        self.transfers, self.stop_count = transfers, routes.stop_count
        cursors = np.zeros(2 * (latest - earliest + 1) + 1, np.int32)
        _sort_connections(routes, earliest, latest, as_int32(cursors[1:]), cython.NULL)
        self.connection_count = cursors.cumsum(out=cursors)[-1]
        shape = CONNECTIONS_AHEAD + self.connection_count, cython.sizeof(Connection) // 4
        records = np.zeros(shape, np.int32)
        self.connections = cython.cast(cython.pointer[Connection], as_int32(records))
        self.connections += CONNECTIONS_AHEAD
        _sort_connections(routes, earliest, latest, as_int32(cursors), self.connections)
        is_cyclic = np.zeros(self.connection_count, bool)
        self.is_cyclic = as_uint8(is_cyclic)
        transfer_rows = _link_rows(self, routes.trip_count)
        self.transfer_rows_end = as_int32(transfer_rows) + len(transfer_rows)
        self.arrays = [records, is_cyclic, transfer_rows]

    @property
    def nbytes(self) -> int:
        return sum([array.nbytes for array in self.arrays])


@cython.cfunc
def _sort_connections(
    routes: RouteTable,
    earliest: cython.int,
    latest: cython.int,
    cursors: cython.p_int,
    connections: cython.pointer[Connection],
) -> cython.void:
    """Do one pass of a counting sort: count if `connections` is null, and else fill it.

    Until `_link_rows`, `onboard_row` is the trip and `onward_row` is whether the trip goes on.
    """
    previous: cython.pointer[Connection]
    cursor: cython.p_int
    with cython.nogil:
        for route in range(routes.route_count):
            first_slot, end_slot = routes.route_slots[route], routes.route_slots[route + 1]
            stops, flags = routes.slot_stop + first_slot, routes.slot_flags + first_slot
            for trip in range(routes.route_trips[route], routes.route_trips[route + 1]):
                previous = cython.NULL
                for position in range(end_slot - first_slot - 1):
                    departure = routes.get_departure(trip, position)
                    arrival = routes.get_arrival(trip, position + 1)
                    if departure > latest:
                        break
                    if not earliest <= departure <= arrival <= latest:
                        continue
                    # One that takes no time can depend on others that depart at the same second.
                    cursor = cursors + 2 * (departure - earliest) + (arrival > departure)
                    if connections:
                        if previous:
                            previous.onward_row = True
                        previous = connections + cursor[0]
                        previous.departure = departure - earliest
                        previous.arrival, previous.onboard_row = arrival - earliest, trip
                        can_board = flags[position] & CAN_BOARD
                        can_alight = flags[position + 1] & CAN_ALIGHT
                        previous.boarding_stop = stops[position] if can_board else -1
                        previous.alighting_stop = stops[position + 1] if can_alight else -1
                    cursor[0] += 1


@cython.final
@cython.cclass
class _RowAllocator:
    """A stack of free rows. Those released since the last `commit` are not handed out yet."""

    array: object
    free_rows: cython.p_int
    released_rows: cython.p_int
    free_count: cython.int
    released_count: cython.int
    row_count: cython.int

    def __init__(self, max_row_count: int) -> None:
        self.array = np.empty((2, max_row_count), np.int32)
        self.free_rows, self.released_rows = as_int32(self.array[0]), as_int32(self.array[1])
        self.row_count = UNREAD_ROW + 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def allocate(self, row: cython.p_int) -> cython.int:
        """Return the row at `row`, which is first allocated if it is -1."""
        if row[0] < 0:
            if self.free_count:
                self.free_count -= 1
                row[0] = self.free_rows[self.free_count]
            else:
                row[0] = self.row_count
                self.row_count += 1
        return row[0]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def release(self, row: cython.p_int) -> cython.int:
        """Return `allocate(row)`, and release that row."""
        self.released_rows[self.released_count] = self.allocate(row)
        self.released_count += 1
        return row[0]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def commit(self) -> cython.void:
        while self.released_count:
            self.released_count -= 1
            self.free_rows[self.free_count] = self.released_rows[self.released_count]
            self.free_count += 1


@cython.cfunc
def _list_departures(table: ConnectionTable) -> Any:
    """Return each stop's first index and the `Departure`s, which have a sentinel around each stop.

    This also sets the connections' transfers, and the third result is their total count.
    """
    first_array = np.zeros(table.stop_count + 1, np.int32)
    first, indptr = as_int32(first_array), table.transfers.first
    transfer_count: cython.Py_ssize_t = 0
    with cython.nogil:
        for index in range(table.connection_count):
            connection = table.connections + index
            first[connection.boarding_stop + 1] += connection.boarding_stop >= 0
            if connection.alighting_stop >= 0:
                stop = connection.alighting_stop
                connection.first_transfer = indptr[stop]
                connection.transfer_count = indptr[stop + 1] - indptr[stop]
                transfer_count += connection.transfer_count
    first_array += 1
    departure_array = np.empty((first_array.cumsum(out=first_array)[-1], 2), np.int32)
    departure_array[first_array - 1] = INT_MAX, UNREACHED_ROW
    departures = cython.cast(cython.pointer[Departure], as_int32(departure_array))
    cursor_array = first_array.copy()
    cursors = as_int32(cursor_array)
    with cython.nogil:
        for index in range(table.connection_count):
            connection = table.connections + index
            if connection.boarding_stop >= 0:
                departures[cursors[connection.boarding_stop]] = Departure(connection.departure, -1)
                cursors[connection.boarding_stop] += 1
    return first_array, departure_array, transfer_count


@cython.cfunc
def _link_rows(table: ConnectionTable, trip_count: int) -> Any:
    """Assign the rows of `table.connections`, and return the rows that their transfers read.

    This goes against the scan's order, so it meets a row's last reader first and its writer last.
    """
    cursor_array, departure_array, transfer_count = _list_departures(table)
    row_array = np.zeros(TRANSFERS_AHEAD + transfer_count, np.int32)
    trip_array = np.full(trip_count, -1, np.int32)
    rows = as_int32(row_array) + TRANSFERS_AHEAD
    cursors, trip_rows = as_int32(cursor_array), as_int32(trip_array)
    departures = cython.cast(cython.pointer[Departure], as_int32(departure_array))
    allocator: _RowAllocator = _RowAllocator(2 * int(table.connection_count))
    to_stop, durations = table.transfers.to_stop, table.transfers.duration
    instant_time: cython.int = -1
    with cython.nogil:
        for index in range(table.connection_count):
            connection = table.connections + index
            # The instant connections of one second may be scanned again, so they share no rows.
            if connection.arrival != instant_time:
                allocator.commit()
            instant_time = connection.arrival if connection.arrival == connection.departure else -1
            trip_row, has_onward = trip_rows + connection.onboard_row, connection.onward_row
            connection.onboard_row = allocator.release(trip_row) if trip_row[0] >= 0 else UNREAD_ROW
            stop, connection.waiting_row = connection.boarding_stop, UNREAD_ROW
            if stop >= 0:
                connection.waiting_row = allocator.release(
                    cython.address(departures[cursors[stop]].row)
                )
                cursors[stop] += 1
            if instant_time < 0:
                allocator.commit()
            trip_row[0] = -1
            connection.onward_row = allocator.allocate(trip_row) if has_onward else UNREACHED_ROW
            if stop >= 0:
                connection.later_row = allocator.allocate(
                    cython.address(departures[cursors[stop]].row)
                )
            first = connection.first_transfer
            for transfer in range(first, first + connection.transfer_count):
                time = connection.arrival + durations[transfer]
                caught = departures + cursors[to_stop[transfer]]
                while caught.time < time:
                    caught += 1
                while time == instant_time and caught[-1].time == time:
                    caught -= 1
                    table.is_cyclic[index] = True
                rows[0] = allocator.allocate(cython.address(caught.row))
                rows += 1
    table.row_count = allocator.row_count
    return row_array
