"""Generators: networks that turn per-layer styles into a field."""
