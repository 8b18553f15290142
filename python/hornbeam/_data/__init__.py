"""The matrices, and the iterators and files that feed them."""
