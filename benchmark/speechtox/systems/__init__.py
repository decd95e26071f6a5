"""Systems: everything that can be fitted to clips and then give class probabilities."""
