"""A network as it is stored: stops, patterns, trips, calendars and transfers."""
