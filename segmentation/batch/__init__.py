"""A folder of photos as one job that can be stopped, resumed and spread over machines."""
