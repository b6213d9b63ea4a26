"""Adopting a hand-made install: reading it, describing it as settings, and handing it to Pulumi."""
