"""Pretext tasks: losses that the data supplies for free. `parts` lists them, with what each can be combined with."""
