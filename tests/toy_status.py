"""Replies of TfL's line status API, for tests."""

NOON = "2027-03-03 12:00"


def build_line_status(
    severity, reason, stops=(), category="RealTime", line="piccadilly", routes=()
):
    status = {
        "statusSeverity": severity,
        "reason": reason,
        "validityPeriods": [{"fromDate": "2027-03-03T09:00:00Z", "toDate": "2027-03-03T13:00:00Z"}],
        "disruption": {"category": category, "affectedStops": [{"id": stop} for stop in stops]},
    }
    status["disruption"]["affectedRoutes"] = [
        {
            "routeSectionNaptanEntrySequence": [
                {"stopPoint": {"id": f"940GZZLU{s}"}} for s in route.split()
            ]
        }
        for route in routes
    ]
    return [{"id": line, "lineStatuses": [status]}]


def has_direct_ride(plan_with_status, reply, origin, destination, line):
    journey = plan_with_status(reply, origin, destination).recommended
    return journey.line_names == [line] and journey.minutes < 60
