"""What `acmctl` exports, and the parts of it that batches, hooks and check files share."""
