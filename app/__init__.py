"""Settings, the command line, run folders and the training loop."""
