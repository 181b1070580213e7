"""Making the int8 form of a bundle's graphs. It needs the onnx package, and no torch."""
