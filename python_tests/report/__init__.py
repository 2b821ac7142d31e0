"""triton_ext/report: reports, their tables and their page."""
