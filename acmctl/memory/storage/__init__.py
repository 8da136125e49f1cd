"""Where a ledger's events are kept, in a file or in PostgreSQL, and how they are found, purged and copied."""
