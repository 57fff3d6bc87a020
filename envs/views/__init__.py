"""Lookout's tasks behind other libraries' interfaces."""
