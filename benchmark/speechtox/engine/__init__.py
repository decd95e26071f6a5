"""Carrying out a run: its identity, its folds, one fit, and the choice of settings."""
