"""Recommendation to groups, and the pieces that measure attacks on it."""
