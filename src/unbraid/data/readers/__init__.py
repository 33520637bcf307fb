"""One module a family of formats. Each finds a matrix and what lies beside it."""
