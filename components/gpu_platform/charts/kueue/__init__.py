"""Team queues, on Kueue."""
