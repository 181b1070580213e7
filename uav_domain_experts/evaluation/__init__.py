"""Metrics, replay and the report."""
