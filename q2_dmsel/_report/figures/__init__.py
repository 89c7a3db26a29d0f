"""The figures. Each is a function from a `Digest` to a `Plot`: a matplotlib Figure with its caption."""
