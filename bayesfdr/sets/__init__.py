"""Gene sets: which of them move more than other genes do."""
