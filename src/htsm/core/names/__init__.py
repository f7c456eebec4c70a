"""core/names."""
