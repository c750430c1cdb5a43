"""The manual's page runs, and prints what it shows."""

import re
import subprocess
import sys
from pathlib import Path


def test_the_page_prints_what_it_shows(tmp_path):
    page, printed = (Path(__file__).parent.parent / "python.md").read_text(), ""
    for program in re.findall(r"^```python\n(.*?)^```$", page, re.S | re.M):
        (tmp_path / "program.py").write_text(program)
        printed += subprocess.check_output([sys.executable, "program.py"], cwd=tmp_path, text=True)
    assert printed == "".join(re.findall(r"^```text\n(.*?)^```$", page, re.S | re.M)) != ""
