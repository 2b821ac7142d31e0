"""torch.compile with the plugin, through inductor's real caches and workers, without a GPU."""
