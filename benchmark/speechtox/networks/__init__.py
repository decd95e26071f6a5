"""Networks: plain modules from a Batch to logits, built from Shapes."""
