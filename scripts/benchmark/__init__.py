"""Measurements of speed, memory and quality, each with its baseline in the same run."""
