"""The JDKs to test: Debian's, which is stripped, and those that install-deps.sh provides."""

import functools
import re
import shutil
import subprocess
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.harness import BUILD, WORKLOADS, build_once
from support.runtimes import version_marks

SOURCES = WORKLOADS / "java"
JARS = BUILD / "jars"


@dataclass
class Jdk:
    name: str
    home: Path

    def tool(self, name):
        return self.home / "bin" / name

    def java(self, *words):
        """The command that runs a class of workloads/java/. `words` begin with any options."""
        return [self.tool("java"), "-XX:CompileCommand=quiet", "-cp", classes(), *words]


def find(name, *patterns):
    places = (path for pattern in patterns for path in sorted(Path("/").glob(pattern.lstrip("/"))))
    return Jdk(name, next(places, Path(f"/jdk-{name}/bin/javac")).parents[1])


def find_version(version):
    folder = BUILD / "jdk" / str(version)
    patterns = f"/usr/lib/jvm/temurin-{version}-*", f"{folder}/lib/jvm", folder
    return find(str(version), *(f"{pattern}/bin/javac" for pattern in patterns))


DEBIAN = find("debian", "/usr/lib/jvm/java-*-openjdk-*/bin/javac")
JDKS = {"debian": DEBIAN} | {str(version): find_version(version) for version in (8, 11, 17, 21, 25)}


def on_jdks(names, in_ci=("25",)):
    """Runs a test with each of those as `jdk`."""
    cases = [
        pytest.param(
            JDKS[name], id=name, marks=version_marks(JDKS[name].tool("java"), name in in_ci)
        )
        for name in names
    ]
    return pytest.mark.parametrize("jdk", cases)


each_jdk = on_jdks(JDKS)
each_jdk_and_two_in_ci = on_jdks(JDKS, in_ci=["debian", "25"])
debians_jdk = on_jdks(["debian"], in_ci=["debian"])


@functools.cache
def classes():
    """The workloads, compiled once for all JDKs, and the JNI headers. Guests get a copy."""
    sources = sorted(SOURCES.glob("*.java"))

    def build(folder):
        flags = ["--release", "8", "-Xlint:all,-options,-serial", "-Werror", "-d", folder]
        subprocess.run([DEBIAN.tool("javac"), *flags, *sources], check=True)
        shutil.copytree(DEBIAN.home / "include", folder / "include")

    return build_once("java", sources, build)


def line_of(file, text):
    lines = (SOURCES / file).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if text in line)
    return number


def is_whole(sample):
    return not sample.marker and "start_thread" in sample.names[:2]


def stable_name(name):
    """A method's name from another tool, less the numbers that the JVM gives to hidden classes."""
    name = re.sub(r"[/+.]0x[0-9a-f]+|/\d+(?=\.)", "", name).replace("/", ".")
    return re.sub(r"\$\$Lambda[$.\d]*\.", "$$Lambda.", name)


def source_tree(folder):
    """Unpacks a library of 990 files and 220,000 lines. Returns the arguments that compile it."""
    with zipfile.ZipFile(JARS / "commons-math3-sources.jar") as jar:
        jar.extractall(folder / "src")
    (folder / "classes").mkdir()
    (folder / "files").write_text("\n".join(map(str, folder.glob("src/**/*.java"))))
    return ["-nowarn", "-encoding", "UTF-8", "-d", folder / "classes", f"@{folder / 'files'}"]
