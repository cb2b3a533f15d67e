"""Finds sliders in a frozen generator, without labels. docs/method.md gives the reasoning."""
