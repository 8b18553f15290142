"""What Dask and Spark share: one worker's job, and its recovery from a checkpoint."""
