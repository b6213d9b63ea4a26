"""One folder for each part of the platform, with all that we know of its chart."""
