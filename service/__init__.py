"""The HTTP service: one process that admits requests, and a worker process for each core."""
