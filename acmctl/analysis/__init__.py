"""Measuring a trace: where its tokens are, what a budget would cost, and the pages that show it."""
