"""lib/Layout: the algebra of linear layouts."""
