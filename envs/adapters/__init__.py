"""From users' environments, however they are written, to batches."""
