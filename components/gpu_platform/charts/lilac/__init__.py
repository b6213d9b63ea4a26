"""Lilac."""
