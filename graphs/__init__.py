"""The LangGraph graphs and the Python API."""
