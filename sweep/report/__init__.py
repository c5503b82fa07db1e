"""Showing results to people: the terminal's summary, and the report with its tables and figures."""

PAGE = "index.html"
