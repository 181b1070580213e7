"""Bundles from other people's ONNX files. Needs the `onnx` package, which flight does not."""
