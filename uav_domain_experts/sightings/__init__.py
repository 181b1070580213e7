"""From boxes to tracks, to places on the ground, to one sighting for each object."""
