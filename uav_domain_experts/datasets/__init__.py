"""The dataset store, other formats, and curation."""
