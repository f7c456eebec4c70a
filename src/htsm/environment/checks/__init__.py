"""environment/checks."""
