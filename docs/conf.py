"""Builds the site: sphinx-build -W docs build/site"""

from moindre import __version__

project = html_title = "moindre"
release = __version__

extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_heading_anchors = 3  # so that page.md#heading links work as they do on a code host
smartquotes = False

default_role = "literal"  # docstrings put code between single backticks
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_show_copyright = html_copy_source = False
