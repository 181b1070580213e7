"""The nodes: parameters, subscriptions and publications, and no logic."""
