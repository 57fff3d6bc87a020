"""Observers that place a window, and the networks and the learner that read what it shows."""
