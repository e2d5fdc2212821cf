"""Click expands * and ~ in the arguments on Windows, unless it is told not to."""

import sys

from moindre import cli


def test_arguments_are_not_expanded(monkeypatch):
    options = {}
    monkeypatch.setattr(cli, "app", lambda **given: options.update(given))
    monkeypatch.setattr(cli.gc, "set_threshold", lambda _: None)
    monkeypatch.setattr(sys, "argv", ["moindre", "fit", "*.csv", "y~a*b"])
    cli.main()
    assert options["windows_expand_args"] is False
