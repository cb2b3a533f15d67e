"""The one exception that is meant for users' eyes."""


class InputError(ValueError):
    """Something the user gave is unusable. The message names it, the cause and the next step."""
