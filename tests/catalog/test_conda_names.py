"""The command that refreshes the map from conda's names to PyPI's."""

import json
import zipfile

from maintain import conda_names


def test_the_map_is_written_from_the_published_one(tmp_path, monkeypatch, capsys):
    pairs = [("Same_Name", "same-name"), ("py-thing", "Thing"), ("both", "both"), ("both", "alias"), ("odd", "a1" * 30)]
    wheel = tmp_path / "conda_pypi-1.2-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        entries = {pypi: {"conda_name": conda, "pypi_name": pypi} for conda, pypi in pairs}
        archive.writestr("conda_pypi/grayskull_pypi_mapping.json", json.dumps(entries))
    table = tmp_path / "table.txt"
    table.write_text("gone\nboth\n")
    monkeypatch.setattr(conda_names, "TABLE", table)

    assert conda_names.main(["--wheel", str(wheel)]) == 1
    assert {"- gone", "+ py-thing thing"} <= set(capsys.readouterr().out.splitlines())
    assert table.read_text() == "gone\nboth\n"
    assert conda_names.main(["--wheel", str(wheel), "--write"]) == 0
    assert table.read_text().splitlines()[3:] == ["both", "odd", "py-thing thing", "same_name"]
    assert conda_names.main(["--wheel", str(wheel)]) == 0
