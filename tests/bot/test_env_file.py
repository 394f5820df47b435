from pathlib import Path

import pytest

from bot.env_file import read_values, write_values

FILE = Path(".env")
BEFORE = '# моё\nKEY="a\nb"\n\nexport ONE=1\nTWO=   # empty\none=again\nnot a line\nLAST=x'
AFTER = '# моё\nKEY="a\nb"\n\nexport ONE=new\nTWO=2\nnot a line\nLAST=x\nTHREE=3\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_values_change_in_place_and_the_rest_stays(encoding, newline):
    FILE.write_bytes(BEFORE.replace("\n", newline).encode(encoding))
    write_values(FILE, {"ONE": "new", "TWO": "2", "THREE": "3"})
    assert FILE.read_bytes() == AFTER.encode()
    assert FILE.stat().st_mode & 0o777 == 0o600


def test_bytes_in_a_legacy_encoding_are_kept():
    FILE.write_bytes("# моё\n".encode("cp1251"))
    write_values(FILE, {"A": "1"})
    assert FILE.read_bytes() == "# моё\nA=1\n".encode("cp1251")


@pytest.mark.parametrize("value", ['["1", "2"],3', "it's #1 \\n"])
def test_an_awkward_value_reads_back(value):
    write_values(FILE, {"A": value})
    assert read_values(FILE) == {"A": value}


def test_a_replaced_value_can_be_kept_as_a_comment_but_an_unchanged_one_is_not():
    FILE.write_text("A=old\nB=same  # why\n")
    write_values(FILE, {"A": "new", "B": "same"}, keep_old={"A", "B"})
    assert FILE.read_text() == "# A=old\nA=new\nB=same  # why\n"


def test_a_link_stays_a_link():
    FILE.symlink_to("shared.env")
    write_values(FILE, {"A": "1"})
    assert FILE.is_symlink()
    assert Path("shared.env").read_text() == "A=1\n"
