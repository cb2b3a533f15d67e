"""Cameras, fields, generators, slider discovery and meshing. Knows neither sockets nor Blender."""

__version__ = "0.1.0"
