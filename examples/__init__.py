"""Example projects and workflows."""
