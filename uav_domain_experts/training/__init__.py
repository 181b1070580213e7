"""Recipes, augmentation, the trainer and export."""
