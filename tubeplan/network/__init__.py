"""A timetable under a traveller's filters: its active trips, transfers and frequency graph."""
