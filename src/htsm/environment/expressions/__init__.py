"""environment/expressions."""
