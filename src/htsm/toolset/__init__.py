"""toolset."""
