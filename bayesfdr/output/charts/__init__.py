"""What each plot shows, as plain data. `bayesfdr.plots` draws it with matplotlib, and the report in the browser."""
