"""Reads columns of text as numbers, times or categories, for files and frames alike.

A `Survey` settles a column's `Form` from all its cells. A model keeps the forms in its `Reading`,
and later rows are read by them. Importing these modules loads pyarrow.
"""
