"""Reads columns of text as numbers, times or categories, for files and frames alike.

`TypeInference` finds a column's `ColumnFormat` from all its cells. A model stores the formats as a
`TableFormat`, so that prediction parses its rows the same way. These modules load pyarrow.
"""
