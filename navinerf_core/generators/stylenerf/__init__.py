"""StyleNeRF (Gu et al., 2022): a small grid of NeRF++ rays, and a 2D upsampler after it."""
