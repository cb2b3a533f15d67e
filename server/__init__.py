"""The render server: a socket, loaded models and jobs. Run it with `python -m server`."""
