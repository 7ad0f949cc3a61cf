"""Tables past one machine: many files, on a Dask cluster if there is one, and Dask data frames."""
