"""The pre-flight check: what was heard in a few seconds, and what to put right."""
