"""Expansion of a sequence of stations or legs into a path on the frequency graph."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tubeplan.kernels.routes import TransferTable
from tubeplan.network.frequency_graph import FrequencyGraph
from tubeplan.routing.objective import AccessLeg, Path
from tubeplan.timetable.timetable import Timetable


class _Label(NamedTuple):
    cost: int
    access_leg: AccessLeg
    rides: tuple[tuple[int, int], ...]


_Labels = dict[int, _Label]  # the label of minimum cost at each stop


class PathExpander:
    """Builds paths whose rides follow real patterns. Indices are the network's, not the map's."""

    def __init__(
        self, timetable: Timetable, graph: FrequencyGraph, transfers: TransferTable
    ) -> None:
        self._graph, self._transfers, self._arrays = graph, transfers, graph.routes.arrays
        stops = self._arrays["slot_stop"]
        self._slot_stop, self._can_alight = stops.tolist(), self._arrays["can_alight"].tolist()
        self._stop_station = timetable.stop_station
        self._slot_station = timetable.stop_station[stops].tolist()
        self._slot_line = timetable.trips.call_line[self._arrays["slot_call"]].tolist()
        self._route_end = self._arrays["route_slots"][self._arrays["slot_route"] + 1].tolist()

    def expand_stations(
        self,
        access_legs: Sequence[AccessLeg],
        stations: Sequence[int],
        egress_legs: Sequence[AccessLeg],
    ) -> Path | None:
        """Return the fastest path through exactly `stations`, with any necessary transfers."""
        waiting, alighted = _create_origin_labels(access_legs), [_Labels() for _ in stations]
        for position in range(len(stations) - 1):
            for label, boarding_slot, later_slots in self._list_boardings(waiting):
                for index, alighting_slot in zip(
                    range(position + 1, len(stations)), later_slots, strict=False
                ):
                    if self._slot_station[alighting_slot] != stations[index]:
                        break
                    self._add_ride(label, boarding_slot, alighting_slot, alighted[index])
            waiting = self._relax_transfers(alighted[position + 1])
        return _select_best_path(alighted[-1], egress_legs)

    def expand_legs(
        self,
        access_legs: Sequence[AccessLeg],
        legs: Sequence[tuple[int, int]],
        egress_legs: Sequence[AccessLeg],
    ) -> Path | None:
        """Return the fastest path along `legs`, which are (line, last station) pairs.

        If a leg's line does not serve it in this time period, another line is used.
        """
        waiting, alighted = _create_origin_labels(access_legs), _Labels()
        for line, station in legs:
            on_line, on_other_lines = _Labels(), _Labels()
            for label, boarding_slot, later_slots in self._list_boardings(waiting):
                for alighting_slot in (
                    alighting_slot
                    for alighting_slot in later_slots
                    if self._slot_station[alighting_slot] == station
                ):
                    self._add_ride(
                        label,
                        boarding_slot,
                        alighting_slot,
                        on_line if self._slot_line[boarding_slot] == line else on_other_lines,
                    )
            alighted = on_line or on_other_lines
            waiting = self._relax_transfers(alighted)
        return _select_best_path(alighted, egress_legs)

    def _list_boardings(self, waiting: _Labels) -> Iterator[tuple[_Label, int, range]]:
        """Yield each slot that a label in `waiting` can board, with its route's later slots."""
        slots, indptr = self._arrays["boarding_slots"], self._arrays["boarding_indptr"]
        for stop, label in waiting.items():
            for boarding_slot in slots[indptr[stop] : indptr[stop + 1]].tolist():
                yield label, boarding_slot, range(boarding_slot + 1, self._route_end[boarding_slot])

    def _add_ride(
        self, label: _Label, boarding_slot: int, alighting_slot: int, alighted: _Labels
    ) -> None:
        ride = self._slot_stop[boarding_slot], self._slot_stop[alighting_slot]
        if self._can_alight[alighting_slot] and (seconds := self._graph.find_leg(*ride)):
            _relax_label(
                alighted,
                ride[1],
                _Label(label.cost + sum(seconds), label.access_leg, (*label.rides, ride)),
            )

    def _relax_transfers(self, alighted: _Labels) -> _Labels:
        """Return the labels after a transfer within a station. The map has no walks."""
        transfers, waiting = self._transfers, _Labels()
        for stop, label in alighted.items():
            for index in range(transfers.indptr[stop], transfers.indptr[stop + 1]):
                end = transfers.stops.item(index)
                if self._stop_station[end] == self._stop_station[stop]:
                    cost = transfers.seconds.item(index) + transfers.penalties.item(index)
                    _relax_label(waiting, end, label._replace(cost=label.cost + cost))
        return waiting


def _create_origin_labels(access_legs: Sequence[AccessLeg]) -> _Labels:
    return {
        access_leg.stop: _Label(access_leg.seconds + access_leg.penalty, access_leg, ())
        for access_leg in access_legs
    }


def _relax_label(labels: _Labels, stop: int, label: _Label) -> None:
    if stop not in labels or (label.cost, len(label.rides)) < (
        labels[stop].cost,
        len(labels[stop].rides),
    ):
        labels[stop] = label


def _select_best_path(alighted: _Labels, egress_legs: Sequence[AccessLeg]) -> Path | None:
    finished = [
        (label.cost + end.seconds + end.penalty, Path(label.access_leg, label.rides, end))
        for end in egress_legs
        if (label := alighted.get(end.stop))
    ]
    return min(finished)[1] if finished else None
