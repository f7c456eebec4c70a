"""The gate against planted instructions, on AgentDojo."""
