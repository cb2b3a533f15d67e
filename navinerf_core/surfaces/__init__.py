"""From a dense mesh to a game asset: fewer faces, a texture and shape keys."""
