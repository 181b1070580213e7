"""A message in, a result out: the flight pipeline and the recorder's."""
