"""Every call that differs between Linux, macOS and Windows, each with a fallback."""
