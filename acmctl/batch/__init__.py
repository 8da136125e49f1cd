"""One job on many files: here, on several processes or on a cluster, with the same results in the same order."""
