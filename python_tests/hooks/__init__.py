"""triton_ext/hooks: turning the plugin on, in Triton and in torch."""
