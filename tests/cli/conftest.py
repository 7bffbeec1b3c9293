import io
import signal
import sys

import pytest

from examples import make_sample
from pyg_imts.cli.main import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run the command in a folder that holds `in.csv`: its status or message, and output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    make_sample.main(tmp_path / "in.csv")

    def run(line, stdin=""):
        monkeypatch.setattr(sys, "argv", ["pyg-imts", *line.split()])
        monkeypatch.setattr(sys, "stdin", io.StringIO(stdin))
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
