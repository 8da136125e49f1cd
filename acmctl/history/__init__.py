"""What was said in many sessions: its passages, their index, and search."""
