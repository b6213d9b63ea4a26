"""Reading a cluster: a small API client, and snapshots of what it shows as plain data."""
