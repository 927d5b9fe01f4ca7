"""What the manual shows only grows: commands, flags, functions, arguments, settings and JSON keys."""

from record_release import interface, released_interface


def test_nothing_that_was_released_has_gone():
    released, present = released_interface(), interface()
    assert "--apply" in released["debugloop fix"]
    assert released.keys() - present.keys() == set()
    gone = {name: set(parts) - set(present[name]) for name, parts in released.items()}
    assert {name: parts for name, parts in gone.items() if parts} == {}
