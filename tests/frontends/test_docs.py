"""Runs the Python in the README and the docs that needs PyTorch or JAX."""

import pytest
from doc_pages import PAGES, python_of, run_page


@pytest.mark.parametrize(
    "page", [x for x in PAGES if python_of(x.read_text(), frameworks=True)], ids=lambda x: x.name
)
def test_python_runs(page, tmp_path):
    run_page(page.read_text(), tmp_path, frameworks=True)
