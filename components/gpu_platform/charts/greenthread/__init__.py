"""GreenThread."""
