"""What the agent knows and does, free of any graph library or user interface."""
