"""The pages that `--html` writes. Each is one file that loads nothing, and shows a trace's text only as text."""
