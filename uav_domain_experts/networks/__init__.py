"""The torch model families and the expert split."""
