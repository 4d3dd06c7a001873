"""What the `drift` step does on a scratch database."""
