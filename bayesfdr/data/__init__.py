"""The experiment: its checks, its readers and example data sets."""
