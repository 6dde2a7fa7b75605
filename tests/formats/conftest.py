from tests.runs.shapes import shapes  # noqa: F401
