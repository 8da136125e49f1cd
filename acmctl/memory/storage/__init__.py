"""The ledger on disk: its file, its index, and the two rewrites."""
