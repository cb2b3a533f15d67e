"""The recipe for the bundled `heads` model. See docs/heads.md."""
