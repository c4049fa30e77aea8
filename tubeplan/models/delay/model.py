"""The delay model: an MLP from a call's features to its delay quantiles and cancellation chance.

A distribution is stored as its quantiles at the standard normal scores `KNOT_SCORES`, so a sample
is a linear interpolation at a normal score. `run_network` runs on NumPy arrays and torch tensors.
"""

from typing import NamedTuple

import numpy as np

from tubeplan.arrays import FloatArray, IntArray, sort_unique
from tubeplan.errors import BadInput
from tubeplan.models.config import Config
from tubeplan.models.delay import features
from tubeplan.models.layers import Parameters, Shapes, Tensor, get_array_module, get_mlp_shapes, mlp
from tubeplan.models.weights import Weights
from tubeplan.timetable.timetable import Timetable

KNOT_COUNT, MEDIAN_KNOT = 13, 6
KNOT_SCORES = np.linspace(-3, 3, KNOT_COUNT)
ARRIVAL, DEPARTURE = 0, 1
STATISTICS_KEYS, STATISTICS_VALUES = "statistics.keys", "statistics.values"
POOLED_QUANTILES = "pooled.quantiles"
MAX_COMPRESSED_DELAY = 6.0  # about seven hours


class Prediction(NamedTuple):
    quantiles: Tensor  # (calls, 2, KNOT_COUNT): seconds late, on ARRIVAL and on DEPARTURE
    cancellation_logit: Tensor  # (calls,)


def list_shapes(config: Config) -> Shapes:
    input_count = features.REALTIME_FEATURE_COUNT + features.TIMETABLE_FEATURE_COUNT
    input_count += features.HISTORY_FEATURE_COUNT * config.history_statistics
    return get_mlp_shapes("delay", input_count, config.width, config.width, 2 * KNOT_COUNT + 1)


def run_network(parameters: Parameters, inputs: Tensor) -> Prediction:
    """Return the prediction for `inputs`: (calls, realtime + timetable + history features)."""
    outputs = mlp(parameters, "delay", inputs)  # (calls, 2 * KNOT_COUNT + 1)
    raw = outputs[:, 1:].reshape(-1, 2, KNOT_COUNT)
    # The median is an offset from the trip's current delay, which is 0 if unknown.
    median = raw[:, :, :1] + inputs[:, None, :1]  # (calls, 2, 1)
    # Summing non-negative steps keeps the quantiles in order. The first step cancels out.
    knots = abs(0.25 + 0.1 * raw).cumsum(2)  # (calls, 2, KNOT_COUNT)
    compressed = median + knots - knots[:, :, MEDIAN_KNOT, None]
    compressed = compressed.clip(-MAX_COMPRESSED_DELAY, MAX_COMPRESSED_DELAY)
    quantiles = features.DELAY_SCALE_SECONDS * get_array_module(compressed).sinh(compressed)
    return Prediction(quantiles, outputs[:, 0] - 6)  # an untrained model cancels 1 call in 400


def build_pooled_weights(weights: Weights) -> Weights:
    """Return weights that give every call the pooled distribution of the history of `weights`."""
    config = weights.config._replace(history_statistics=False)
    weights.require({POOLED_QUANTILES: (2, KNOT_COUNT)})
    parameters = {name: np.zeros(shape, np.float32) for name, shape in list_shapes(config).items()}
    knots = features.compress_delay(weights.parameters[POOLED_QUANTILES])
    raw = np.column_stack([knots[:, MEDIAN_KNOT], (np.diff(knots) - 0.25) / 0.1])
    parameters["delay.2.bias"][1:] = raw.ravel()
    pooled = {POOLED_QUANTILES: weights.parameters[POOLED_QUANTILES]}
    return weights._replace(config=config, parameters={**parameters, **pooled})


class DelayModel:
    """Trained weights applied to one timetable, without torch."""

    def __init__(self, weights: Weights, timetable: Timetable) -> None:
        shapes = list_shapes(weights.config)
        if weights.config.history_statistics:
            row_count = max(1, np.size(weights.parameters.get(STATISTICS_KEYS, ())))
            shapes[STATISTICS_KEYS] = (row_count,)
            shapes[STATISTICS_VALUES] = row_count, features.STATISTIC_COUNT
        weights.require(shapes)
        self.weights, self.timetable = weights, timetable

    @property
    def modes(self) -> list[str]:
        """The modes that the weights were trained on."""
        modes = self.weights.record.get("modes")
        if not isinstance(modes, list):
            raise BadInput(f"{self.weights.source} was not written by tubeplan train.")
        return modes

    @property
    def pooled_quantiles(self) -> FloatArray:
        """(2, KNOT_COUNT): the distribution of all arrivals and of all departures in training."""
        self.weights.require({POOLED_QUANTILES: (2, KNOT_COUNT)})
        return self.weights.parameters[POOLED_QUANTILES]

    def predict_calls(
        self,
        trip: IntArray,
        position: IntArray,
        current_delay: FloatArray | None = None,
        lead_seconds: FloatArray | None = None,
    ) -> Prediction:
        """Return the distributions of the calls at `position` of `trip`.

        `current_delay` and `lead_seconds` are as in `features.build_realtime_features`.
        """
        calls = features.locate_calls(self.timetable, trip, position)
        if current_delay is None or lead_seconds is None:
            realtime: FloatArray = np.zeros((len(trip), features.REALTIME_FEATURE_COUNT), "f4")
        else:
            realtime = features.build_realtime_features(current_delay, lead_seconds)
        columns = [realtime, features.build_timetable_features(self.timetable, calls)]
        if self.weights.config.history_statistics:
            columns.append(self._build_history_features(calls))
        return run_network(self.weights.parameters, np.concatenate(columns, axis=1))

    def _build_history_features(self, calls: features.Calls) -> FloatArray:
        """Return the features of `calls`. Messages pass along a trip, so all its calls are read."""
        trip_indexes = sort_unique(calls.trip)
        trip_calls = features.list_trip_calls(self.timetable, trip_indexes)
        keys = features.hash_groups(self.timetable, trip_calls)
        parameters: Parameters = self.weights.parameters
        statistics = features.look_up_statistics(
            keys, parameters[STATISTICS_KEYS], parameters[STATISTICS_VALUES]
        )
        window = self.weights.config.message_window
        rows = trip_calls.trip.searchsorted(calls.trip) + calls.position
        values: FloatArray = features.build_history_features(statistics, trip_calls, window)[rows]
        return values
