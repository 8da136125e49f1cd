"""What any part may need: files, YAML, secrets, units, times, tokens and git."""
