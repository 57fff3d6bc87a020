"""What appears in the terminal."""
