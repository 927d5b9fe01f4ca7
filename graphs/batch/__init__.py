"""Running the fix graph many times for a triage or an evaluation, here or on a cluster."""
