"""The distributions that forecasts use: bundled, by mode, and under a realtime delay."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_history import build_railway
from toy_realtime import build_stop_update, build_trip_update, encode_message

from tubeplan import BadInput, Planner
from tubeplan.models.delay.distributions import DelayDistributions
from tubeplan.models.delay.forecast import Forecaster, TypicalRide
from tubeplan.models.delay.model import (
    ARRIVAL,
    MEDIAN_KNOT,
    DelayModel,
    build_pooled_weights,
)
from tubeplan.models.delay.profiles import METRO, Profile, load_profiles
from tubeplan.models.weights import load_weights, save_weights


def create_forecaster(timetable, cancellation_probability=0.0):
    punctual = Profile([0] * 13, [0] * 13, cancellation_probability, 600)
    return Forecaster(DelayDistributions(timetable, profiles=load_profiles() | {METRO: punctual}))


def test_the_wait_for_an_inferred_trip_is_uniform_over_its_headway(toy):
    forecaster = create_forecaster(toy.import_timetable())

    @given(st.integers(30, 900), st.integers(60, 3600))
    def check_ride(half_headway, seconds):
        ride = TypicalRide("metro", 0, 2 * half_headway, seconds)
        forecast = forecaster.forecast_typical_journey(None, [ride])
        assert forecast.expected_seconds == pytest.approx(0, abs=0.02 * half_headway)
        assert forecast.p90_seconds == pytest.approx(0.8 * half_headway, rel=0.03)

    check_ride()


def test_cancellations_lengthen_the_wait_geometrically(toy):
    forecaster = create_forecaster(toy.import_timetable(), 0.2)
    forecast = forecaster.forecast_typical_journey(None, [TypicalRide("metro", 0, 600, 300)])
    assert forecast.expected_seconds == pytest.approx(600 * 0.2 / 0.8, rel=0.25)


def test_the_bundled_model_gives_ordered_quantiles_and_uses_the_current_delay(toy):
    timetable = build_railway(toy).import_timetable()
    weights = load_weights("delay")
    trip, position = np.array(timetable.find_trips("feeder-9-30") * 3), np.full(3, 2)
    realtime = np.array([np.nan, 0, 1200]), np.full(3, 300.0)
    quantiles = DelayModel(weights, timetable).predict_calls(trip, position, *realtime).quantiles
    assert (np.diff(quantiles) >= 0).all()
    unknown, punctual, late = quantiles[:, ARRIVAL]
    assert np.ptp(punctual[2:-2]) < np.ptp(unknown[2:-2])
    assert late[MEDIAN_KNOT] == pytest.approx(1200, abs=180)

    pooled = DelayModel(build_pooled_weights(weights), timetable)
    actual = pooled.predict_calls(trip, position).quantiles[0]
    np.testing.assert_allclose(actual, pooled.pooled_quantiles, rtol=1e-3, atol=0.1)


@pytest.mark.parametrize("route_type", [2, 3])
def test_a_realtime_delay_changes_the_risk_and_is_counted_once(toy, tmp_path, route_type):
    build_railway(toy).update_rows("routes", {}, route_type=route_type)
    planner, path = toy.create_planner(), tmp_path / "updates.pb"

    def plan_journey(destination, delay):
        late = build_trip_update("feeder-12-10", build_stop_update("Ash", delay))
        path.write_bytes(
            encode_message(late, build_trip_update("feeder-12-30", relationship="CANCELED"))
        )
        options = {"at": "2024-02-14 12:00", "realtime": path, "model": "exact"}
        return Planner(planner.network).route("Ash", destination, **options).optimum

    direct = plan_journey("Cross", 600)
    assert direct.minutes == 40
    assert direct.expected_minutes == pytest.approx(40, abs=3)
    safe, tight = (plan_journey("Gorse", 60 * minutes).legs for minutes in (10, 21))
    assert (safe[0].realtime, tight[0].realtime) == (True, True)
    assert safe[1].miss_probability < 0.1 < tight[1].miss_probability


def test_delay_weights_that_do_not_fit_are_refused(toy, tmp_path):
    weights = load_weights("delay")
    save_weights(weights._replace(config=weights.config._replace(width=8)), tmp_path)
    with pytest.raises(BadInput, match="should have shape"):
        Planner(toy.import_timetable(), tmp_path).route("Ash", "Elm", at="2024-02-14 12:00")


def test_the_bundled_profiles_are_those_of_the_published_figures(source_data):
    from tubeplan.research.delay.london import fit_bus

    stored = load_profiles()["bus"]
    path = source_data / "running/bus-punctuality-low-frequency.csv"
    fitted = fit_bus(path, stored.correlation_seconds)
    np.testing.assert_allclose(fitted.departure, stored.departure, atol=0.5)
    assert 0.01 < fitted.cancellation_probability < 0.05
