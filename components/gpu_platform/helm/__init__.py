"""Helm plumbing: the pinned charts, and how settings and raw values become a release."""
