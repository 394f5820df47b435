import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "benchmarks"
HEAD = "from benchmarks.figure import Figure\ndef figures():\n"


@pytest.fixture
def bench():
    folder = Path("benchmarks")
    folder.mkdir()
    for name in ("__init__.py", "__main__.py", "figure.py"):
        shutil.copy(SOURCE / name, folder)
    (folder / "broken.py").write_text(HEAD + "    yield Figure('first', '1')\n    1 / 0")
    (folder / "sound.py").write_text(
        HEAD + "    print('noise')\n    yield Figure('a', '2', '3', False)"
    )
    return lambda *names: subprocess.run(
        [sys.executable, "-m", "benchmarks", *names], capture_output=True, text=True
    )


def rows(result):
    return [" ".join(line.replace("|", "").split()) for line in result.stdout.splitlines()[2:]]


def test_a_failing_module_loses_no_other_figure(bench):
    result = bench()
    assert rows(result) == [
        "broken first 1",
        "broken did not finish exit code 1 NO",
        "sound a 2 3 NO",
    ]
    assert result.returncode == 1


def test_names_select_modules(bench):
    result = bench("sound")
    assert (result.returncode, rows(result)) == (0, ["sound a 2 3 NO"])
    assert "use broken, sound" in bench("other").stderr
