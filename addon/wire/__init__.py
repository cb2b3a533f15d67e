"""The protocol, the client and the server launcher. Needs no bpy: the server imports it too."""
