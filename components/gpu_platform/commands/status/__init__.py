"""`gpu-platform status`: who has the GPUs."""
