import pytest

from plurisk.cli.processes.supervisor import announce


@pytest.mark.parametrize(("host", "name"), [("0.0.0.0", "localhost"), ("::1", "[::1]")])
def test_the_link_is_printed_as_a_fragment(capsys, host, name):
    announce(host, 8000, "pls_1")
    assert f"http://{name}:8000/#link=pls_1\n" in capsys.readouterr().err


def test_no_link_reaches_a_log(embedded):
    assert "is starting at" in embedded.logs()
    assert "#link" not in embedded.logs()
