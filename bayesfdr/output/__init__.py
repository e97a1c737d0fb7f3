"""Tables, files, plots and the report."""
