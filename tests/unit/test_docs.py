"""The README and the docs are true: their commands run, and their links lead somewhere."""

import re
import runpy
import shutil
import subprocess

import pytest
from doc_pages import PAGES, ROOT, SET_UP, blocks, run_page

CI_SCRIPTS = (ROOT / ".ci/run").read_text() + (ROOT / "tests/install.sh").read_text()


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_run(page, tmp_path):
    shell = "".join(code for code, _ in blocks(page.read_text(), "sh"))
    for command in SET_UP.findall(shell):
        assert command.partition("#")[0].strip() in CI_SCRIPTS
    for tool in re.findall(r"\b(?:[\w.-]+-22|ptxas)\b", shell):
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    run_page(page.read_text(), tmp_path)


@pytest.mark.parametrize(
    ("middle", "message"),
    [
        ("```sh\nfalse\ntrue\n```", "a command fails"),
        ("```sh\nfalse | cat\n```", "a command fails"),
        ("```sh\nexit\n```", "ended the page early"),
        ("```python\nassert False\n```", "a command fails"),
        ("```sh\necho two\n```\n\n```text\nthree\n```", "does not print"),
        ("```sh\ntrue\n```\n\n```text\none\n```", "does not print"),
        ("```sh\necho a; echo b\n```\n\n```text\nb\na\n```", "does not print"),
    ],
)
def test_a_fault_in_the_middle_of_a_page_is_noticed(middle, message, tmp_path):
    right = "```sh\necho one\n```\n\n```text\none\n```\n\nSome words.\n\n"
    with pytest.raises(AssertionError, match=message):
        run_page(f"{right}{middle}\n\n{right}", tmp_path)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert [x.name for x in PAGES[1:] if f"(docs/{x.name})" not in prose(PAGES[0])] == []


def test_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs/generate_reference.py"))
    assert generator["PAGE"].read_text() == generator["reference"](), "run generate_reference.py"


@pytest.mark.requires("mlir-opt-22")
def test_the_list_of_mlir_opts_passes_is_current():
    def names(pattern, *command):
        return set(re.findall(pattern, subprocess.check_output(command, text=True), re.M))

    theirs = names(r"^ +--([\w-]+)", "mlir-opt-22", "--help")
    ours = names(r"^([\w-]+)", "xgpu-opt", "--list-passes")
    section = prose(ROOT / "docs/xgpu-opt.md").split("names work:")[1].split("**A RUN")[0]
    assert set(re.findall(r"`([\w-]+)`", section)) == theirs & ours
