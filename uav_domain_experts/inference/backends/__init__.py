"""The runtimes that execute a bundle's ONNX graphs."""
