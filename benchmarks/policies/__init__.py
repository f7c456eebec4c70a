"""Two real policies as rules for the gate, and how those judge recorded agents."""
