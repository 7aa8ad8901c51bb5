import sys

import pytest

from plurisk.cli.processes.supervisor import announce


@pytest.mark.parametrize(("host", "name"), [("0.0.0.0", "localhost"), ("::1", "[::1]")])
def test_the_key_is_printed_in_a_fragment_and_only_to_a_terminal(capsys, monkeypatch, host, name):
    announce(host, 8000, "a+key")
    assert "key" not in capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    announce(host, 8000, "a+key")
    assert f"http://{name}:8000/#key=a%2Bkey\n" in capsys.readouterr().err
