"""Many sessions at once, here or on a Dask cluster."""
