"""Sphinx's settings for the manual's site: sphinx-build -W docs build/site"""

project = html_title = "cascadekit"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
napoleon_use_ivar = True
autodoc_member_order = "bysource"
autodoc_typehints = "none"
default_role = "literal"
python_use_unqualified_type_names = True
