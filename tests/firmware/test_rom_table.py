"""zarr_rom_table.py puts into ROM what a reader of the directory would find."""

import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "ports/zarr_rom_table.py"


def table_of(folder):
    return subprocess.run([sys.executable, SCRIPT, folder, "table"], capture_output=True, text=True)


def test_links_are_followed_and_temporaries_left_out(tmp_path):
    for name in ("store/zarr.json", "store/zarr.json.__lock", "elsewhere/0"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x")
    (tmp_path / "store/c").symlink_to("../elsewhere")
    source = table_of(tmp_path / "store").stdout
    assert '"c/0"' in source
    assert "__lock" not in source


def test_a_link_that_leads_nowhere_or_in_a_circle_is_refused(tmp_path):
    (tmp_path / "c").symlink_to("unmounted")
    assert "c is a link to nothing" in table_of(tmp_path).stderr
    (tmp_path / "c").unlink()
    (tmp_path / "c").symlink_to(".")
    assert "c is a link to a folder that holds it" in table_of(tmp_path).stderr
