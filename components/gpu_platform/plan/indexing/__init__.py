"""What each chart reads: its keys, their types and its images."""
