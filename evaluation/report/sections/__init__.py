"""Each `section(subject)` answers one question, and none depends on another's result."""
