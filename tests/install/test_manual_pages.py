"""The installed pages, as man shows them."""

import os
import re

import pytest

from support.harness import BUILD, ROOT
from support.installing import COMMANDS, flags_of, run


def man(prefix, name):
    """Wide enough for any prefix. lintian tries the package's pages on a narrow terminal."""
    environment = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "MANWIDTH": "250"}
    outcome = run("man", "--warnings=w", "-M", prefix / "share/man", name, env=environment)
    assert not outcome.stderr and not re.search("@[A-Z]+@", outcome.stdout)
    for path in re.findall(rf"{re.escape(str(prefix))}\S*\w", outcome.stdout):
        assert os.path.exists(path)
    return outcome.stdout


def assert_has_all_words(page, help_text):
    """In their order, and with the dashes and quotes that a shell takes."""
    words = iter(page.lower().split())
    for word in help_text.lower().split()[1:]:
        if word not in ("options:", "example:"):
            assert any(found.rstrip(":") == word.rstrip(":") for found in words), word


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_a_commands_page_says_all_that_its_help_does(prefix, command):
    help_text = run(BUILD / "stacktap", *command.split(), "--help").stdout
    assert_has_all_words(man(prefix, f"stacktap-{command}".rstrip("-")), help_text)


@pytest.mark.parametrize("script", ["stacktap-rotate.sh", "stacktap-trigger.sh"])
def test_so_does_a_scripts(prefix, script):
    assert_has_all_words(man(prefix, script), run(prefix / "bin" / script, "--help").stdout)


def test_the_config_files_page_has_every_option(prefix):
    options = man(prefix, "stacktap-agent.conf").partition("\nOPTIONS")[2].partition("\nEXAM")[0]
    names = {f"--{name}" for name in re.findall(r"(?m)^ {7}([a-z][\w-]*)", options)}
    assert names == flags_of("agent") - {"--config"}


def test_the_librarys_page_agrees_with_its_header(prefix):
    header = (ROOT / "user/client/stacktap.h").read_text()
    page = " ".join(man(prefix, "stacktap_mark").split())
    prototypes = re.findall(r"(?m)^int [^;]*;", header)
    limits = re.findall(r"#define (\w+_MAX)", header)
    assert prototypes and limits
    assert [text for text in prototypes + limits if " ".join(text.split()) not in page] == []


def test_whatis_can_read_every_page(prefix):
    pages = sorted((prefix / "share/man").glob("*/*stacktap[-.]*"))
    listing = run("lexgrog", *pages).stdout
    assert '"stacktap-top - show live what uses the CPU"' in listing
    assert all(re.search(rf'{page.name}: "{page.stem} - \w', listing) for page in pages)
