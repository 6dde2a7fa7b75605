"""The built-in algorithms and models. They use only what cascadekit offers to any plugin."""
