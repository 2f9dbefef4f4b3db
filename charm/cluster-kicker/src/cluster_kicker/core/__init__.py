"""What every other folder builds on: the options, the stored state, and retries."""
