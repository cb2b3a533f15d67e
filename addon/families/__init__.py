"""Renders a family of objects to train on, in another Blender and from a copy of the file."""
