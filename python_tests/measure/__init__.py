"""triton_ext/measure: ratios to stock, and whose layouts a compile takes."""
