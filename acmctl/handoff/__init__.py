"""What the next agent needs: a checkpoint of a run, and what its next steps will probably use."""
