"""The ledger on disk: its file, its index, purge and repair."""
