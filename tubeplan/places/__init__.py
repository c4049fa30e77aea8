"""Names, postcodes and coordinates, as the ends of a journey."""
