"""Other people's label formats, read and written."""
