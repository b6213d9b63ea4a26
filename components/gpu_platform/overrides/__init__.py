"""Checking raw values against what a chart really reads."""
