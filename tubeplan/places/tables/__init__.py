"""Input tables: CSV, Parquet and GeoJSON files, and pandas and Polars frames."""
