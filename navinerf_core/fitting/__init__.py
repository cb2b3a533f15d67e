"""Finding the subject and the camera that explain one picture."""
