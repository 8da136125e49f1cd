"""Memory that lives elsewhere: readers of its files and stores."""
