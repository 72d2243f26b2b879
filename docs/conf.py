"""Sphinx's settings for the manual's site."""

import coresift

project = "coresift"
release = coresift.__version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
html_theme = "furo"
html_show_copyright = False
templates_path = ["_templates"]

# The pages are also read on their own, so links use the anchors that GitHub gives to headings.
myst_heading_anchors = 4

# Docstrings put names in single backticks, which become links where the name is public.
default_role = "py:obj"
# They give their own types.
autodoc_typehints = "none"
# scikit-learn adds these to every estimator, with links into its own manual.
autodoc_default_options = {
    "exclude-members": "set_fit_request, set_predict_request, set_score_request, set_split_request"
}
numpydoc_show_class_members = False
