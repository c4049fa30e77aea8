"""The profile Connection Scan Algorithm (Dibbelt, Pajor, Strasser and Wagner).

One scan, from the last departure to the first, labels each with the best way to finish from there,
for `LANE_COUNT` searches at once. A row has one label for each lane. Loops over lanes compile to
vector instructions, and work on local arrays so that the compiler can rule out aliasing.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.string import memset
from cython.cimports.tubeplan.kernels.buffers import as_int32, as_uint8
from cython.cimports.tubeplan.kernels.connections import (
    CONNECTIONS_AHEAD,
    TRANSFERS_AHEAD,
    Connection,
    ConnectionTable,
)
from cython.cimports.tubeplan.kernels.lanes import LANE_COUNT, NO_JOURNEY, prefetch, simd_void
from cython.cimports.tubeplan.kernels.profile_scan import LabelFormat, Leg, Samples

Label = cython.fused_type(cython.int, cython.longlong)
CACHE_LINE_BYTES = 64


class ProfileScan:
    """One thread's labels. A transfer adds its item of `transfer_weights` to a label.

    A journey ends at a seed, which adds `arrival_weight` for each second of its arrival. A stop's
    profile has an entry for each departure before its item of `profile_ends` that improves a lane,
    and one for all later departures. An entry adds `departure_weight` for each second before the
    horizon. A stop whose item is -1 has no profile.

    `max_transfers` is -1 for no limit. With a limit, a row has a level for each transfer count.
    """

    def __init__(
        self,
        table: ConnectionTable,
        label_format: Any,
        transfer_weights: Any,
        profile_ends: Any,
        *,
        arrival_weight: int,
        departure_weight: int,
        max_transfers: int,
        start_count: int,
        has_min_seconds: bool,
    ) -> None:
        self.table, self.format, self.start_count = table, label_format._asdict(), start_count
        self.arrival_weight, self.departure_weight = arrival_weight, departure_weight
        self.max_transfers, self.level_count = max_transfers, max(max_transfers, 0) + 1
        self.arrays, self.profile_ends = [profile_ends], as_int32(profile_ends)
        indptr = np.append(0, profile_ends >= 0).astype(np.int32)
        self.entry_indptr, latest = as_int32(indptr), cython.cast(cython.int, profile_ends.max())
        for index in range(table.connection_count):
            departure = table.connections[index].departure
            if departure >= latest:
                break
            stop = table.connections[index].boarding_stop
            self.entry_indptr[stop + 1] += stop >= 0 and departure < self.profile_ends[stop]
        entry_count = int(indptr.cumsum(out=indptr)[-1])
        departures = np.empty(entry_count, np.int32)
        departures[indptr[1:][profile_ends >= 0] - 1] = NO_JOURNEY
        first_entries, has_seed = indptr[1:].copy(), np.zeros(table.stop_count, bool)
        deadlines = np.empty((table.stop_count, LANE_COUNT), np.int32)
        self.entry_departures, self.first_entries = as_int32(departures), as_int32(first_entries)
        self.has_seed, self.deadlines = as_uint8(has_seed), as_int32(deadlines)
        weights = transfer_weights.astype(np.int64 if self.format.is_wide else np.int32)
        self.transfer_weights = as_uint8(weights.view(np.uint8))
        self.arrays += indptr, departures, first_entries, has_seed, deadlines, weights
        self.arrays.append(min_seconds := np.empty(table.stop_count, np.int32))
        self.min_seconds, self.has_min_seconds = as_int32(min_seconds), has_min_seconds
        self.rows = _allocate_rows(self, int(table.row_count) * int(self.level_count))
        self.seeds = _allocate_rows(self, table.stop_count)
        self.entries = _allocate_rows(self, entry_count)
        self.start_labels = _allocate_rows(self, start_count)

    def add_seed(self, leg: Leg, lane: cython.int, deadline: cython.int) -> cython.void:
        """Let `lane` end at the stop of `leg` by `deadline`. A lane has one seed at a stop."""
        if not self.has_seed[leg.stop]:
            self.has_seed[leg.stop] = True
            memset(self.deadlines + leg.stop * LANE_COUNT, -1, 4 * LANE_COUNT)
        cell = leg.stop * LANE_COUNT + lane
        self.deadlines[cell] = deadline
        if self.format.is_wide:
            cython.cast(cython.p_longlong, self.seeds)[cell] = leg.weight
        else:
            cython.cast(cython.p_int, self.seeds)[cell] = leg.weight

    def run(self) -> cython.void:
        """Fill the profiles from the seeds, and remove the seeds."""
        _run_simd(self)
        memset(self.has_seed, False, self.table.stop_count)

    def get_min_seconds(self, legs: cython.pointer[Leg], leg_count: cython.int) -> cython.int:
        """Return a lower bound on the seconds of `read_samples`. It needs `has_min_seconds`."""
        seconds: cython.int = NO_JOURNEY
        for leg in range(leg_count):
            seconds = min(seconds, legs[leg].seconds + self.min_seconds[legs[leg].stop])
        return seconds

    def read_samples(
        self, legs: cython.pointer[Leg], leg_count: cython.int, samples: cython.pointer[Samples]
    ) -> cython.void:
        """Write the best journeys that begin with `legs`, for `start_count` starts a minute apart.

        The first start is at time 0.
        """
        _read_samples_simd(self, legs, leg_count, samples)


@cython.cfunc
def _allocate_rows(scan: ProfileScan, row_count: Any) -> cython.p_void:
    row_bytes = LANE_COUNT * (8 if scan.format.is_wide else 4)
    memory = np.empty(row_count * row_bytes + CACHE_LINE_BYTES, np.uint8)
    scan.arrays.append(memory)
    return as_uint8(memory[-memory.ctypes.data % CACHE_LINE_BYTES :])


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _run_simd(scan: ProfileScan) -> simd_void:
    if scan.format.is_wide:
        _scan_connections(scan, cython.cast(cython.p_longlong, scan.rows))
    else:
        _scan_connections(scan, cython.cast(cython.p_int, scan.rows))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _read_samples_simd(
    scan: ProfileScan,
    legs: cython.pointer[Leg],
    leg_count: cython.int,
    samples: cython.pointer[Samples],
) -> simd_void:
    if scan.format.is_wide:
        wide_labels = cython.cast(cython.p_longlong, scan.start_labels)
        _collect_entries(scan, wide_labels, legs, leg_count)
        _decode_labels(scan, wide_labels, samples)
    else:
        labels = cython.cast(cython.p_int, scan.start_labels)
        _collect_entries(scan, labels, legs, leg_count)
        _decode_labels(scan, labels, samples)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _clear_rows(
    scan: ProfileScan, labels: cython.pointer[Label], row_count: cython.Py_ssize_t
) -> cython.void:
    unreached: Label = scan.format.unreached
    for cell in range(row_count * LANE_COUNT):
        labels[cell] = unreached


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _copy_row(target: cython.pointer[Label], source: cython.pointer[Label]) -> cython.void:
    for lane in range(LANE_COUNT):
        target[lane] = source[lane]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _prefetch_row(row: cython.pointer[Label]) -> cython.void:
    for line in range(LANE_COUNT * cython.sizeof(row[0]) // 64):
        prefetch(cython.cast(cython.p_char, row) + 64 * line)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _scan_connections(scan: ProfileScan, rows: cython.pointer[Label]) -> cython.void:
    connections, transfer_rows = scan.table.connections, scan.table.transfer_rows_end
    entries = cython.cast(cython.typeof(rows), scan.entries)
    row_size: cython.Py_ssize_t = scan.level_count * LANE_COUNT
    _clear_rows(scan, rows, scan.level_count)
    for stop in range(scan.table.stop_count):
        if scan.profile_ends[stop] >= 0:
            last_entry: cython.Py_ssize_t = scan.entry_indptr[stop + 1] - 1
            scan.first_entries[stop], scan.min_seconds[stop] = last_entry, NO_JOURNEY
            _clear_rows(scan, entries + last_entry * LANE_COUNT, 1)
    last: cython.int = scan.table.connection_count - 1
    while last >= 0:
        first = last
        if scan.table.is_cyclic[last]:
            # Scan the instant connections of this second until their labels stop changing.
            while first > 0 and connections[first - 1].departure == connections[last].departure:
                first -= 1
            for index in range(first, last + 1):
                _clear_rows(
                    scan, rows + connections[index].waiting_row * row_size, scan.level_count
                )
            has_changed: cython.bint = True
            while has_changed:
                group_rows, has_changed = transfer_rows, False
                for index in range(last, first - 1, -1):
                    group_rows = _scan_connection(
                        scan,
                        rows,
                        connections + index,
                        group_rows,
                        scan.max_transfers,
                        cython.address(has_changed),
                    )
        while last >= first:
            connection = connections + last
            if scan.max_transfers < 0:  # as a constant, so that this case has no loop over levels
                transfer_rows = _scan_connection(
                    scan, rows, connection, transfer_rows, -1, cython.NULL
                )
            else:
                transfer_rows = _scan_connection(
                    scan, rows, connection, transfer_rows, scan.max_transfers, cython.NULL
                )
            last -= 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _scan_connection(
    scan: ProfileScan,
    rows: cython.pointer[Label],
    connection: cython.pointer[Connection],
    transfer_rows: cython.p_int,
    max_transfers: cython.int,
    has_changed: cython.p_bint,
) -> cython.p_int:
    """Label one connection, whose rows end at `transfer_rows`. Return where they begin.

    With `has_changed`, the labels are provisional and enter no profile.
    """
    best = cython.declare(cython.typeof(rows[0])[LANE_COUNT])
    merged = cython.declare(cython.typeof(rows[0])[LANE_COUNT])
    weights = cython.cast(cython.typeof(rows), scan.transfer_weights)
    is_limited: cython.bint = max_transfers >= 0
    last_level = max(max_transfers, 0)
    row_size: cython.Py_ssize_t = (last_level + 1) * LANE_COUNT
    stop: cython.Py_ssize_t = connection.alighting_stop
    ahead, transfer_count = connection - CONNECTIONS_AHEAD, connection.transfer_count
    prefetch(weights + ahead.first_transfer)
    weights += connection.first_transfer
    transfer_rows -= transfer_count
    for level in range(last_level, -1, -1):  # a row may be both read and written
        labels = rows + level * LANE_COUNT
        _prefetch_row(labels + ahead.onward_row * row_size)
        _prefetch_row(labels + ahead.later_row * row_size)
        _copy_row(cython.address(best[0]), labels + connection.onward_row * row_size)
        if level >= is_limited:
            for transfer in range(transfer_count):
                row = labels - is_limited * LANE_COUNT
                _prefetch_row(row + transfer_rows[transfer - TRANSFERS_AHEAD] * row_size)
                row += transfer_rows[transfer] * row_size
                weight: Label = weights[transfer]
                for lane in range(LANE_COUNT):
                    label: Label = row[lane] + weight
                    best[lane] = min(best[lane], label)
        if stop >= 0 and scan.has_seed[stop]:
            row = cython.cast(cython.typeof(rows), scan.seeds) + stop * LANE_COUNT
            deadlines, arrival = scan.deadlines + stop * LANE_COUNT, connection.arrival
            weight = arrival * scan.arrival_weight
            for lane in range(LANE_COUNT):
                label = row[lane] + weight
                label = min(best[lane], label)
                best[lane] = label if arrival <= deadlines[lane] else best[lane]
        row = labels + connection.later_row * row_size
        differences: Label = 0
        for lane in range(LANE_COUNT):
            merged[lane] = min(best[lane], row[lane])
            differences |= merged[lane] ^ row[lane]
        _copy_row(labels + connection.onboard_row * row_size, best)
        if connection.boarding_stop < 0:
            continue
        row = labels + connection.waiting_row * row_size
        if has_changed:
            for lane in range(LANE_COUNT):
                has_changed[0] |= merged[lane] != row[lane]
        elif differences and level == last_level:
            _add_entry(scan, cython.address(merged[0]), connection)
        _copy_row(row, merged)
    return transfer_rows


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _add_entry(
    scan: ProfileScan, labels: cython.pointer[Label], connection: cython.pointer[Connection]
) -> cython.void:
    """Add the `labels` of waiting for `connection` to the profile of its stop."""
    stop = connection.boarding_stop
    entries = cython.cast(cython.typeof(labels), scan.entries)
    if scan.profile_ends[stop] < 0:
        return
    if scan.has_min_seconds:
        fields = scan.format
        arrival: cython.int = NO_JOURNEY
        for lane in range(LANE_COUNT):
            arrival = min(
                arrival, _get_cost(fields, labels[lane]) - _get_penalty(fields, labels[lane])
            )
        seconds = arrival - min(connection.departure, scan.profile_ends[stop])
        scan.min_seconds[stop] = min(scan.min_seconds[stop], seconds)
    index: cython.Py_ssize_t = scan.first_entries[stop]
    later = entries + index * LANE_COUNT
    if connection.departure < scan.profile_ends[stop]:
        index -= 1
        scan.first_entries[stop], scan.entry_departures[index] = index, connection.departure
    entry = cython.declare(cython.typeof(labels[0])[LANE_COUNT])
    if scan.departure_weight:
        weight: Label = (scan.format.horizon - connection.departure) * scan.departure_weight
        for lane in range(LANE_COUNT):
            label: Label = labels[lane] + weight
            entry[lane] = min(later[lane], label)
        _copy_row(entries + index * LANE_COUNT, entry)
    else:
        _copy_row(entries + index * LANE_COUNT, labels)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _collect_entries(
    scan: ProfileScan,
    labels: cython.pointer[Label],
    legs: cython.pointer[Leg],
    leg_count: cython.int,
) -> cython.void:
    """Give each start the best labels of the departures between it and the next start."""
    best = cython.declare(cython.typeof(labels[0])[LANE_COUNT])
    entries = cython.cast(cython.typeof(labels), scan.entries)
    last_start = scan.start_count - 1
    _clear_rows(scan, labels, scan.start_count)
    for leg in range(leg_count):
        weight: Label = legs[leg].weight
        if leg + 1 < leg_count:
            upcoming: cython.Py_ssize_t = scan.first_entries[legs[leg + 1].stop]
            prefetch(scan.entry_departures + upcoming)
            _prefetch_row(entries + upcoming * LANE_COUNT)
            _prefetch_row(entries + (upcoming + 1) * LANE_COUNT)
        seconds: cython.int = legs[leg].seconds
        index: cython.Py_ssize_t = scan.first_entries[legs[leg].stop]
        while scan.entry_departures[index] < seconds:
            index += 1
        start: cython.int = -1
        while start < last_start:  # an entry's labels cover those of all later entries
            start = min((scan.entry_departures[index] - seconds) // 60, last_start)
            entry, row = entries + index * LANE_COUNT, labels + start * LANE_COUNT
            for lane in range(LANE_COUNT):
                label: Label = entry[lane] + weight
                best[lane] = min(row[lane], label)
            _copy_row(row, best)
            index += 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _decode_labels(
    scan: ProfileScan, labels: cython.pointer[Label], samples: cython.pointer[Samples]
) -> cython.void:
    """Fill `samples`. A start that has no better departure waits for the next start's."""
    best = cython.declare(cython.typeof(labels[0])[LANE_COUNT])
    fields = scan.format
    _clear_rows(scan, cython.address(best[0]), 1)
    for start in range(scan.start_count - 1, -1, -1):
        row, sample = labels + start * LANE_COUNT, samples + start
        for lane in range(LANE_COUNT):
            best[lane] = min(best[lane], row[lane])
        for lane in range(LANE_COUNT):
            sample.cost[lane] = _get_cost(fields, best[lane])
            sample.penalty[lane] = _get_penalty(fields, best[lane])
        if fields.transfer_bit:
            for lane in range(LANE_COUNT):
                sample.transfer_count[lane] = _get_field(
                    best[lane], fields.transfer_bit, fields.penalty_bit
                )
                sample.departure[lane] = fields.horizon - _get_field(
                    best[lane], fields.departure_bit, fields.transfer_bit
                )
                sample.margin[lane] = fields.margin_unit * _get_field(
                    best[lane], 0, fields.departure_bit
                )


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _get_cost(fields: LabelFormat, label: Label) -> cython.int:
    return _get_field(label, fields.cost_bit, fields.cost_bit + 30)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _get_penalty(fields: LabelFormat, label: Label) -> cython.int:
    return _get_field(label, fields.penalty_bit, fields.cost_bit) * fields.penalty_unit


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _get_field(label: Label, low_bit: cython.int, end_bit: cython.int) -> cython.int:
    mask: cython.int = (1 << end_bit - low_bit) - 1
    if Label is cython.int:
        return label >> low_bit & mask
    else:  # noqa: RET505  (an unsigned shift has a vector instruction)
        return cython.cast(cython.int, cython.cast(cython.ulonglong, label) >> low_bit) & mask
