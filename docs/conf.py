"""Sphinx's settings. Its sources are the whole repository, so links work as they do there."""

project = "widrow"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
include_patterns = ["*.md", "docs/*.md", "docs/*.rst"]
exclude_patterns = ["build", ".venv"]  # Wine keeps a link to / in build/
root_doc = "docs/contents"
myst_heading_anchors = 3
default_role = "literal"
autodoc_default_options = {"members": True, "inherited-members": True}
autodoc_typehints = "none"
napoleon_use_ivar = True
strip_signature_backslash = True  # or attributes lose their last underscore
html_theme = "furo"
html_title = "widrow"
