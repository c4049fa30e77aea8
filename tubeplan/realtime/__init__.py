"""What is running now: readers of GTFS-Realtime and of TfL's API."""
