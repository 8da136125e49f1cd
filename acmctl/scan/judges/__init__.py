"""Judges say whether one statement outdates another."""
