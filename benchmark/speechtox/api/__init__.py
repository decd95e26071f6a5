"""What users call: bench, train, predict, score, and the parts for their own Trainer."""
