"""Reads CSV, TSV, Parquet and LIBSVM files in batches of bounded size, any number of times.

A first pass infers the type of each column, so the values never depend on how the rows are cut into
files or batches. Importing these modules loads pyarrow.
"""
