"""The bundle, the Detector and its backends."""
