"""Running a small workload on the GPUs, to prove that they work."""
