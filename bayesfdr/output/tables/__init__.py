"""Results as tables: DataFrames, delimited text and workbooks."""
