"""What a kernel can observe of a layout."""
