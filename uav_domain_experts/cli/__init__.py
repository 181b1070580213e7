"""The commands: arguments and printing, and no logic."""
