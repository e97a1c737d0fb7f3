"""From scalar expressions to cached functions that run on all cores."""
