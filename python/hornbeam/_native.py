"""Stands in for the compiled extension, which Python prefers to this file once it is built.

Tools that see only source files, such as import-linter, know the module by this file.
"""

raise ImportError("Hornbeam's compiled extension is not built for this Python: run `pip install .`")
