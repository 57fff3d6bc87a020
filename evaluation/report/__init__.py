"""The report: `sections/` work out what to say, as `blocks`, and `page` lays them out."""
