"""An observer as a small decision tree: its questions, its form, and how one is fitted."""
