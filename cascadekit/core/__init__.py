"""A cascade and what it is made of: scenes, windows, layers and the interfaces of components."""
