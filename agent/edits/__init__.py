"""From a model's reply to a change, and what may be changed."""
