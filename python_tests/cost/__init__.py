"""lib/Cost: what the choices gain over stock."""
