"""Running a project's tests, whatever runs them, and the verdict on two runs."""
