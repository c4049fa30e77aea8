"""Answer queries with nigiri, in a Python environment that has `pynigiri`. See nigiri_client.py.

Each input line is a JSON list of (origin, destination, Unix time). Each output line has the
seconds that each query took, and its earliest arrival as a Unix time or null.
"""

import json
import sys
import time

import pynigiri

feed, first_date, last_date, match_mode = sys.argv[1:]
timetable = pynigiri.load_timetable([pynigiri.TimetableSource("feed", feed)], first_date, last_date)
for line in sys.stdin:
    answers = []
    for origin, destination, timestamp in json.loads(line):
        started = time.process_time()
        query = pynigiri.Query()
        query.start_time, query.max_travel_time = int(timestamp // 60), 24 * 60
        query.start = [pynigiri.Offset(timetable.find_location(origin), 0)]
        query.destination = [pynigiri.Offset(timetable.find_location(destination), 0)]
        if match_mode == "station":
            query.start_match_mode = query.dest_match_mode = pynigiri.LocationMatchMode.EQUIVALENT
        else:
            query.max_transfers = 12
        journeys = pynigiri.route(timetable, query)
        seconds = time.process_time() - started
        answers.append((seconds, min((60 * j.legs[-1].arr_time for j in journeys), default=None)))
    print("answers", json.dumps(answers), flush=True)
