"""Runs the Python of every page, in order, and every Python example, as a reader would."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys

import pytest

from support import TESTS

ROOT = TESTS.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
ARGUMENTS = {
    "faces.py": ["--generated"],
    "blocking.py": ["--picture=curves.png"],
    "interference.py": ["--picture=curves.png"],
}
# The optional libraries, each with what shows that a script needs it.
NEEDS = {
    "dimod": r"\bdimod\b",
    "dwave": r"(import|from) dwave",
    "matplotlib": r"(import|from) matplotlib|wr\.plot\.",
    "onnx": r"\.(to|from)_onnx\(",
    "onnxruntime": r"import onnxruntime",
    "pandas": r"import pandas|as_frame",
    "safetensors": r"(import|from) safetensors",
    "scipy": r"(import|from) scipy",
    "sklearn": r"(import|from) sklearn",
    "tqdm": r"verbose=True",
}


def run(script, folder):
    code = script.read_text()
    for library, sign in NEEDS.items():
        if re.search(sign, code) and importlib.util.find_spec(library) is None:
            pytest.skip(f"needs {library}")
    done = subprocess.run(
        [sys.executable, "-W", "error::UserWarning", script, *ARGUMENTS.get(script.name, [])],
        cwd=folder,
        env={**os.environ, "MPLBACKEND": "Agg"},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda p: p.name
)
def test_the_code_of_a_page(page, tmp_path):
    text, code = page.read_text(), ""
    blocks = list(BLOCK.finditer(text))
    assert len(blocks) == text.count("```python"), "a block is indented, or is not closed"
    for block in blocks:  # each on its own lines, so that a traceback points into the page
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    script = tmp_path / f"{page.stem}_page.py"
    script.write_text(code)
    run(script, tmp_path)
    if page.stem.startswith("tutorial") and "```fortran" in text:
        run_fortran(text, tmp_path)


def run_fortran(text, folder):
    if shutil.which("gfortran") is None:
        pytest.skip("needs gfortran")
    blocks = dict(re.findall(r"^```(\w+)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL))
    (folder / "main.f90").write_text(blocks["fortran"])
    subprocess.run(["sh", "-ec", blocks["sh"]], cwd=folder, check=True, timeout=300)


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_an_example(script, tmp_path):
    run(script, tmp_path)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_the_links_of_a_page_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
