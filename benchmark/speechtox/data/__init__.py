"""From a task's files to one checked table of clips, and its folds."""
