"""The delay distribution of each trip of a ride: the model's, its mode's, or a realtime one."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from tubeplan.arrays import FloatArray
from tubeplan.kernels.simulation import Ride, Simulator, to_normal_score
from tubeplan.models.delay.profiles import RAIL, Profile, get_profile_name, load_profiles
from tubeplan.models.registry import DELAY_MODEL, load_delay_weights
from tubeplan.models.weights import Weights, get_weights_path
from tubeplan.network.filtered_network import FilteredNetwork
from tubeplan.network.raptor_timetable import TripSegment
from tubeplan.realtime.snapshot import Snapshot
from tubeplan.timetable.capabilities import Capability
from tubeplan.timetable.timetable import Timetable

MODEL_PROFILE = 0  # the index of the profile whose trips the delay model predicts


class DelayDistributions:
    """`weights` is delay weights, a directory that may hold some, or None for the bundled ones."""

    def __init__(
        self,
        timetable: Timetable,
        weights: Path | Weights | None = None,
        profiles: Mapping[str, Profile] | None = None,
    ) -> None:
        self._timetable, profiles = timetable, profiles or load_profiles()
        self._weights = _select_weights(timetable, weights)
        pooled, modelled_modes = profiles[RAIL], []
        if self._weights:
            from tubeplan.models.delay.model import DelayModel

            self._model = DelayModel(self._weights, timetable)
            arrival, departure = self._model.pooled_quantiles.tolist()
            pooled = pooled._replace(arrival=arrival, departure=departure, running_excess=0)
            modelled_modes = self._model.modes
        self._profiles = [pooled, *profiles.values()]
        self._profile_names, self._modelled_modes = list(profiles), modelled_modes
        mode_profiles = {mode: self.get_profile_index(mode) for mode in timetable.modes}
        line_profiles = [mode_profiles[mode] for mode in timetable.line_columns.mode]
        self._line_profiles = np.array(line_profiles, np.int32)
        self._latest_simulator: tuple[Snapshot | None, Simulator] | None = None

    def get_profile_index(self, mode: str) -> int:
        if mode in self._modelled_modes:
            return MODEL_PROFILE
        return 1 + self._profile_names.index(get_profile_name(mode))

    def get_simulator(self, network: FilteredNetwork | None = None) -> Simulator:
        """Return the simulator for the trips of `network`, which its snapshot may extend."""
        snapshot, latest = network.snapshot if network else None, self._latest_simulator
        if latest is None or latest[0] is not snapshot:
            trips = snapshot.trips if snapshot else self._timetable.trips
            static_count = len(self._timetable.trips.trip_kind)
            arrays = self._profile_rows, self._line_profiles, trips.call_line, trips.trip_kind
            latest = self._latest_simulator = snapshot, Simulator(*arrays, static_count)
        return latest[1]

    def predict_rides(
        self, network: FilteredNetwork, rides: Sequence[Ride], base_timestamp: int
    ) -> None:
        """Set the distribution of each trip of `rides` that is modelled or has a realtime delay."""
        items = [(ride, index) for ride in rides for index in range(ride.trip_count)]
        segments = [
            TripSegment._make(ride.describe_segment(i, base_timestamp)) for ride, i in items
        ]
        if not segments:
            return
        trips = network.trips
        trip, first_call, last_call = np.array([(s.trip, *s[6:8]) for s in segments]).T
        pattern_start = trips.pattern_bounds[trips.timing_pattern[trips.trip_timing[trip]]]
        positions = np.column_stack([last_call, first_call]) - pattern_start[:, None]
        profile = self._line_profiles[trips.call_line[first_call]]
        rows = self._profile_rows[profile]
        quantiles = rows[:, :-4].reshape(len(rows), 2, -1)  # a view: arrival, then departure
        current_delay = np.full(len(rows), np.nan)
        lead_seconds, applied_delay = np.zeros((2, len(rows), 2))

        if snapshot := network.snapshot:
            for row in (trip >= len(self._timetable.trips.trip_kind)).nonzero()[0].tolist():
                segment = segments[row]
                if observed := _observe_trip(snapshot, segment, positions[row].tolist()):
                    current_delay[row], lead_seconds[row], applied_delay[row] = observed
                trip[row] = self._get_static_trip(snapshot, segment.trip)

        is_modelled = (profile == MODEL_PROFILE) & (trip >= 0)
        is_known = ~np.isnan(current_delay)
        if is_modelled.any():
            prediction = self._model.predict_calls(
                trip[is_modelled].repeat(2),
                positions[is_modelled].ravel(),
                current_delay[is_modelled].repeat(2),
                lead_seconds[is_modelled].ravel(),
            )
            pairs = prediction.quantiles[0::2, 0], prediction.quantiles[1::2, 1]
            quantiles[is_modelled] = np.stack(pairs, 1) - applied_delay[is_modelled, :, None]
            logits = prediction.cancellation_logit[1::2].clip(-30, 30).tolist()
            rows[is_modelled, -4] = [to_normal_score(1 / (1 + math.exp(-each))) for each in logits]
            # Histories tend to record a first departure only when it is late, so it is taken to
            # be at its planned or predicted time.
            is_origin = is_modelled & (positions[:, 1] == 0)
            quantiles[is_origin, 1] = 0
        if is_known.any():
            # Without the model, a prediction's error grows towards the mode's own spread.
            is_scaled = is_known & ~is_modelled
            correlation = np.exp(-lead_seconds[is_scaled] / rows[is_scaled, -3, None])
            spread = quantiles[is_scaled] - np.median(quantiles[is_scaled], 2, keepdims=True)
            quantiles[is_scaled] = spread * np.sqrt(1 - correlation**2)[..., None]
            rows[is_known, -4], rows[is_known, -2:] = to_normal_score(0), 0
        for row, (ride, index) in enumerate(items):
            ride.set_distribution(index, rows, row)

    @cached_property
    def _profile_rows(self) -> FloatArray:
        return np.array([profile.to_row() for profile in self._profiles], np.float32)

    def _get_static_trip(self, snapshot: Snapshot, trip: int) -> int:
        """Return the timetable's trip with the same number of calls as `trip`, or -1."""
        if (source := snapshot.get_source_trip(trip)) < 0:
            return -1
        timings, indptr = snapshot.trips.trip_timing[[trip, source]], snapshot.trips.timing_bounds
        own_count, source_count = indptr[timings + 1] - indptr[timings]
        return source if own_count == source_count else -1


def _select_weights(timetable: Timetable, weights: Path | Weights | None) -> Weights | None:
    """Return None where the bundled model would predict no trip, which saves reading it."""
    if isinstance(weights, Weights):
        return weights
    if weights and get_weights_path(weights, DELAY_MODEL).exists():
        return load_delay_weights(weights)
    # London's railways have a fitted profile of their own.
    is_london = Capability.PASSENGER_TIMES in timetable.capabilities
    return load_delay_weights() if RAIL in timetable.modes and not is_london else None


def _observe_trip(
    snapshot: Snapshot, segment: TripSegment, positions: list[int]
) -> tuple[float, list[int], list[float]] | None:
    """Return the trip's current delay, then for its arrival and its departure at `positions` the
    seconds since that was measured, and the delay that `segment` already includes."""
    current, delays = (
        snapshot.get_current_delay(segment.trip),
        snapshot.get_call_delays(segment.trip),
    )
    if current is None or delays is None or math.isnan(delays[positions[1]]):
        return None
    trips = snapshot.trips
    offset = trips.arrivals.item(
        trips.timing_bounds[trips.trip_timing[segment.trip]] + current.position
    )
    measured_at = min(segment.trip_start + offset, snapshot.timestamp or segment.departure)
    leads = [max(0, time - measured_at) for time in (segment.arrival, segment.departure)]
    return current.seconds, leads, [0 if math.isnan(delays[i]) else delays[i] for i in positions]
