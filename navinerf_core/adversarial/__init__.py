"""Learning a StyleNeRF generator from unposed photos, against a discriminator."""
