"""lib/Buffers: the buffer passes and the map of memory."""
