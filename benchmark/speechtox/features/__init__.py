"""Inputs: what a system makes of a clip's recording or transcript. Costly ones are cached by content."""
