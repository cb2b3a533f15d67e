"""Measures sliders. Ground-truth factors are read here, and nowhere else in the package."""
