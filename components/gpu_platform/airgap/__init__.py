"""Installing with no internet: moved images, the driver's way out, and the list of what to copy."""
