"""The charts a sandbox offers: from a folder, from upstream, or stand-ins of our own."""
