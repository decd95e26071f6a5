"""Showing results: tables, plots, the page and dashboards."""
