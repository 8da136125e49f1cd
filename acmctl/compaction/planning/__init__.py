"""Choosing what stays. Nothing here knows a format or a harness."""
