"""The backends for NVIDIA GPUs, and the pipeline that they share."""
