"""NaviNeRF for Blender. bpy is imported only on registering, as the server imports `wire`."""


def register() -> None:
    from . import registration

    registration.register()


def unregister() -> None:
    from . import registration

    registration.unregister()
