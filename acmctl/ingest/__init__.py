"""Traces, memory writes and rules files become ledger events."""
