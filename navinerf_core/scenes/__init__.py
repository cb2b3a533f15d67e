"""Radiance fields of one scene, trained from posed photos."""
