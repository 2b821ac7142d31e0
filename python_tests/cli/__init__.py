"""triton_ext/cli: the commands, as a user calls them."""
