import pytest

from pyg_imts.io import atomic_write, check_output


def test_success_leaves_one_file_with_ordinary_permissions(tmp_path, save):
    with atomic_write(tmp_path / "out.csv") as temporary:
        temporary.write_text("new")
        temporary.chmod(0o600)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]
    assert (tmp_path / "out.csv").stat().st_mode == save("").stat().st_mode


def test_an_interrupt_keeps_the_old_file(tmp_path, save):
    def interrupted():
        with atomic_write(save("old")) as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_check_output(tmp_path):
    check_output(tmp_path / "OUT.CSV")
    check_output(tmp_path / "report.html", table=False)
    with pytest.raises(ValueError, match="extension must be one of"):
        check_output(tmp_path / "out.json")
    with pytest.raises(OSError, match="does not exist"):
        check_output(tmp_path / "absent" / "out.csv")
    with pytest.raises(OSError, match="is a folder"):
        check_output(tmp_path, table=False)
    assert not list(tmp_path.iterdir())
