"""The proxy between a client and its provider."""
