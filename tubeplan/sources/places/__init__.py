"""Published places, fares and passengers' times, packed into the files of `tubeplan/data`."""
