"""A connection scan of a raw GTFS feed, which shares no code with tubeplan's router."""

import math
from bisect import bisect_left
from collections import defaultdict
from datetime import datetime, time, timedelta

from oracle_feed import DAY_SECONDS, Call, Run


class ConnectionScan:
    """The connections around one date. With `backwards`, times are negated and trips reversed."""

    def __init__(self, feed, day, backwards=False):
        self.feed, self.backwards = feed, backwards
        direction = -1 if backwards else 1
        calls = feed.calls
        if backwards:
            calls = {
                trip: [
                    Call(c.stop, -c.departure, -c.arrival, c.drops_off, c.picks_up)
                    for c in trip_calls
                ][::-1]
                for trip, trip_calls in calls.items()
            }
        self.calls, self.runs, self.in_seat_successors = calls, [], defaultdict(list)
        noon = datetime.combine(day, time(12), feed.zone).timestamp() * direction
        for shift in range(-2, 3):
            runs, run_indices = feed.list_runs(day + timedelta(shift)), {}
            for run in runs:
                trip_calls, offset = calls[run.trip], run.offset * direction - noon
                if (
                    offset + trip_calls[-1].arrival > -0.6 * DAY_SECONDS
                    and offset + trip_calls[0].departure < 1.6 * DAY_SECONDS
                ):
                    run_indices[run] = len(self.runs)
                    self.runs.append(Run(run.trip, run.offset * direction))
            for pair in feed.iter_in_seat_transfers(runs) if run_indices else ():
                first, second = map(run_indices.get, pair[::direction])
                self.in_seat_successors[first].append(second)
        connections_by_time = defaultdict(list)
        for index, run in enumerate(self.runs):
            for position, call in enumerate(calls[run.trip][:-1]):
                connections_by_time[run.offset + call.departure].append((index, position))
        self.times, self.connections_by_time = sorted(connections_by_time), connections_by_time
        # A transfer that no trip or route rule affects is relaxed on alighting, others on boarding.
        self.fixed_transfers, self.trip_specific_sources = defaultdict(list), defaultdict(list)
        for pair in {*feed.default_transfers, *feed.rules}:
            start, end = pair[::direction]
            if any(feed.rank_rule(row)[:2] != (0, 0) for row in feed.rules.get(pair, ())):
                self.trip_specific_sources[end].append(start)
            elif feed.get_transfer_seconds(pair) is not None:
                self.fixed_transfers[start].append((end, feed.get_transfer_seconds(pair)))
        self.trip_specific_stops = {
            start for sources in self.trip_specific_sources.values() for start in sources
        }
        self.walks_from, self.walks_to = defaultdict(dict), defaultdict(dict)
        for pair, walk in feed.walks.items():
            start, end = pair[::direction]
            self.walks_from[start][end] = self.walks_to[end][start] = walk

    def find_best_time(self, origin, destination, unix_time):
        """Return the earliest arrival, or the latest departure if `backwards`, within a day."""
        if self.backwards:
            negated_time = self._find_earliest_arrival(destination, origin, -unix_time)
            return negated_time and -negated_time
        return self._find_earliest_arrival(origin, destination, unix_time)

    def _find_earliest_arrival(self, origin, destination, start_time):
        platforms, max_time = self.feed.platforms, start_time + DAY_SECONDS + 1
        access_walks, egress_walks = (
            self.walks_from[origin] | {origin: 0},
            self.walks_to[destination] | {destination: 0},
        )
        earliest_boarding = {
            stop: start_time + walk
            for station, walk in access_walks.items()
            for stop in platforms[station]
        }
        egress_seconds = {
            stop: walk for station, walk in egress_walks.items() for stop in platforms[station]
        }
        best_arrival = start_time + access_walks.get(destination, DAY_SECONDS + 1)
        boarding_positions, arrivals_by_stop, scanned_instant_hops = {}, defaultdict(dict), {}
        for departure_time in self.times[bisect_left(self.times, start_time) :]:
            needs_rescan = departure_time < best_arrival
            if not needs_rescan:
                break
            while needs_rescan:  # a zero-duration connection may enable another at the same time
                needs_rescan = False
                for index, position in self.connections_by_time[departure_time]:
                    trip, offset = self.runs[index]
                    if boarding_positions.get(index, math.inf) > position:
                        call = self.calls[trip][position]
                        if not call.picks_up or not (
                            earliest_boarding.get(call.stop, max_time) <= departure_time
                            or (
                                call.stop in self.trip_specific_sources
                                and self._can_transfer(
                                    arrivals_by_stop, call.stop, trip, departure_time
                                )
                            )
                        ):
                            continue
                        boarding_positions[index] = position
                    if (index, position) in scanned_instant_hops:
                        continue
                    call = self.calls[trip][position + 1]
                    arrival = offset + call.arrival
                    if arrival == departure_time:
                        scanned_instant_hops[index, position] = needs_rescan = True
                    if position + 2 == len(self.calls[trip]):
                        boarding_positions |= dict.fromkeys(
                            self.in_seat_successors.get(index, ()), 0
                        )
                    if call.drops_off:
                        best_arrival = min(
                            best_arrival, arrival + egress_seconds.get(call.stop, DAY_SECONDS + 1)
                        )
                        for stop, transfer_seconds in self.fixed_transfers[call.stop]:
                            if arrival + transfer_seconds < earliest_boarding.get(stop, max_time):
                                earliest_boarding[stop] = arrival + transfer_seconds
                        if call.stop in self.trip_specific_stops:
                            arrivals_by_stop[call.stop].setdefault(trip, arrival)
        return best_arrival if best_arrival < max_time else None

    def _can_transfer(self, arrivals_by_stop, stop, trip, departure_time):
        direction = -1 if self.backwards else 1
        return any(
            transfer_seconds is not None and arrived + transfer_seconds <= departure_time
            for start in self.trip_specific_sources[stop]
            for earlier, arrived in arrivals_by_stop[start].items()
            for transfer_seconds in [
                self.feed.get_transfer_seconds(
                    (start, stop)[::direction], *(earlier, trip)[::direction]
                )
            ]
        )
