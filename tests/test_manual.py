"""The Python in the README and in the quickstart's code blocks does what the text says."""

import doctest
import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_readme_program_finds_its_mistake(capsys):
    (program,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    exec(compile(program, "readme.py", "exec"), {})
    assert "1. double-softmax" in capsys.readouterr().out


def test_the_quickstart_saves_its_model(tmp_path, monkeypatch):
    page, names = (ROOT / "docs" / "quickstart.rst").read_text(), {}
    for example in doctest.DocTestParser().get_examples(page):
        if re.match(r"import |from |model =|optimizer =", example.source):
            exec(example.source, names)
    (block,) = re.findall(r"code-block:: python\n((?:\n|   .*\n)+)", page)
    monkeypatch.chdir(tmp_path)
    exec(textwrap.dedent(block), names)
    assert (tmp_path / "digits.safetensors").exists()
