"""lib/IR: the table of ops, and reading any text safely."""
