"""The compact generator: a style-driven warp into shared tri-planes, small enough for a CPU."""
