"""The processes that run jobs, on this machine or on a dask cluster."""
