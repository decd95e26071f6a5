"""`make speed`: each path timed beside the usual way of doing it, in one run."""
