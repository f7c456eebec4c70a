"""commands/builtin."""
