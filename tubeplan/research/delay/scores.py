"""How well delay distributions forecast a history."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, ndtr, ndtri

from tubeplan.arrays import FloatArray, IntArray
from tubeplan.models.delay.model import (
    DEPARTURE,
    KNOT_COUNT,
    KNOT_SCORES,
    DelayModel,
    Prediction,
)
from tubeplan.models.registry import DELAY_MODEL
from tubeplan.models.weights import Weights
from tubeplan.research.bench.metrics import Row
from tubeplan.research.delay.history import History

KNOT_LEVELS = ndtr(KNOT_SCORES)
LEVELS = (np.arange(50) + 0.5) / 50  # CRPS is twice the mean pinball loss over these
CHUNK_CALLS = 20_000
_KNOTS_TO_LEVELS = np.array(
    [np.interp(ndtri(LEVELS), KNOT_SCORES, row) for row in np.eye(KNOT_COUNT)], np.float32
)


def fit_pooled_quantiles(delays: FloatArray) -> FloatArray:
    """Return (2, KNOT_COUNT): one distribution for all arrivals, and one for all departures."""
    columns = [delays if np.isnan(column).all() else column for column in delays.T]
    return np.array([np.nanquantile(column, KNOT_LEVELS) for column in columns])


def score_quantiles(quantiles: FloatArray, delays: FloatArray) -> tuple[float, FloatArray]:
    """Return the mean CRPS in minutes, and the share of delays under each of `LEVELS`.

    `delays` is (calls, 2), with NaN if unobserved. `quantiles` broadcasts to one row for each.
    """
    is_observed = ~np.isnan(delays)
    quantiles = np.broadcast_to(quantiles, (*delays.shape, KNOT_COUNT))[is_observed]
    observed, loss, covered = delays[is_observed].astype(np.float32), 0.0, []
    for level, knot_weights in zip(LEVELS.tolist(), _KNOTS_TO_LEVELS.T, strict=True):
        errors = observed - quantiles @ knot_weights
        loss += float(np.maximum(level * errors, (level - 1) * errors).mean())
        covered.append(((errors < 0).mean() + (errors <= 0).mean()) / 2)
    return 2 * loss / len(LEVELS) / 60, np.array(covered)


def sample_current_delays(
    history: History, random: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Return each call's delay at a random earlier call of its run, or NaN, and the lead time."""
    calls, trips = history.calls, history.timetable.trips
    calls_back = np.ceil(random.random(len(calls.trip)) * calls.position).astype(int)
    earlier = history.delays[np.arange(len(calls_back)) - calls_back]
    current_delay = np.where(np.isnan(earlier[:, DEPARTURE]), *earlier.T)
    lead_seconds = trips.arrivals[calls.time_index] - trips.arrivals[calls.time_index - calls_back]
    return np.where(calls_back > 0, current_delay, np.nan), lead_seconds.astype(float)


def predict_history(weights: Weights, history: History, *realtime: FloatArray) -> Prediction:
    """Return the prediction for every call of `history`, by the code that answers queries."""
    model, calls = DelayModel(weights, history.timetable), history.calls
    columns: Sequence[IntArray | FloatArray] = calls.trip, calls.position, *realtime
    chunks = [
        model.predict_calls(*(column[start : start + CHUNK_CALLS] for column in columns))  # type: ignore[arg-type]
        for start in range(0, len(calls.trip), CHUNK_CALLS)
    ]
    return Prediction(*map(np.concatenate, zip(*chunks, strict=True)))


def score_forecasts(weights: Weights, history: History, pooled: FloatArray, name: str) -> Row:
    """Return the scores of `weights` on `history`, relative to the `pooled` quantiles."""
    prediction = predict_history(weights, history)
    crps, covered = score_quantiles(prediction.quantiles, history.delays)
    pooled_crps, _ = score_quantiles(pooled, history.delays)
    return {
        "model": DELAY_MODEL,
        "scenario": name,
        "observations": int(np.isfinite(history.delays).sum()),
        "crps_minutes": crps,
        "crps_gain": 1 - crps / pooled_crps if pooled_crps else None,
        "under_p90": float(np.interp(0.9, LEVELS, covered)),
        "cancelled": float(history.is_cancelled.mean()),
        "cancelled_forecast": float(expit(prediction.cancellation_logit).mean()),
        "calibration": covered.round(4).tolist(),
    }


def score_conditioning(weights: Weights, history: History) -> list[Row]:
    """Return the CRPS of calls whose trip has a known earlier delay, with and without it."""
    realtime = sample_current_delays(history, np.random.default_rng(0))
    delays = np.where(np.isnan(realtime[0])[:, None], np.nan, history.delays)
    if not (observation_count := int(np.isfinite(delays).sum())):
        return []
    forecasts = {
        "  under way: delay not given": predict_history(weights, history).quantiles,
        "  under way: delay carried forward": realtime[0][:, None, None],
        "  under way: delay given": predict_history(weights, history, *realtime).quantiles,
    }
    return [
        {"model": DELAY_MODEL, "scenario": name, "observations": observation_count}
        | {"crps_minutes": score_quantiles(quantiles, delays)[0]}
        for name, quantiles in forecasts.items()
    ]
