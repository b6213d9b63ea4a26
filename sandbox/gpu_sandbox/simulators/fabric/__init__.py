"""Plays the network between GPU nodes."""
