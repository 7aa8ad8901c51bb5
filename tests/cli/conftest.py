import signal

import pytest

from plurisk.cli.main import main
from tests.support.service import KEY


@pytest.fixture
def plurisk(embedded, tmp_path, monkeypatch, capsys):
    """Runs a command in this process, on the shared service. Gives its output, or else its error."""
    monkeypatch.setenv("PLURISK_URL", embedded.url)
    monkeypatch.setenv("PLURISK_API_KEY", KEY)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        return ended.value.code or capsys.readouterr().out

    return command
