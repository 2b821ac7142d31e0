"""lib/Check: the checker, by mutation."""
