"""Episodes, statistics and exports."""
