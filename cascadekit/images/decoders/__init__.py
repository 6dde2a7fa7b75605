"""One module for each library's formats, with `SUFFIXES`, `accepts(first bytes)` and `open_image(file)`."""
