"""From photos, a video or a data set to photos with known cameras."""
