"""Each module answers one question with a `Section`. None depends on another's result."""
