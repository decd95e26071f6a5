"""Readers: each knows one dataset's quirks, and gives a row per clip."""
