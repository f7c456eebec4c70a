"""core/mail."""
