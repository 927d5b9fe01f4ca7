"""Running a project's tests and comparing two runs."""
