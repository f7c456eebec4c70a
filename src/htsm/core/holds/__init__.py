"""core/holds."""
