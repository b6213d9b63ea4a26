"""The programs a sandbox runs, installed on demand into a per-user cache."""
