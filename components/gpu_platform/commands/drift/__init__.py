"""`gpu-platform drift`."""
