"""Readers of bags, video and photos, and the simulator."""
