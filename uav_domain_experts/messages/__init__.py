"""ROS message definitions, image decoding and serialisation."""
