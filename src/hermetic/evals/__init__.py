"""Cases, scorers and baselines for prompts and agents."""
