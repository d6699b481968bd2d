"""A program in each language that keeps calling down a chain of distinct functions."""

import shutil
import subprocess

from support import dotnets, erlangs, interpreters, jdks, nodes, pythons

# A function that calls the one below it, the one at the bottom, and the loop at the top.
SOURCES = {
    "python": (
        "def f{n}(): return f{below}() + 1",
        "def f0():\n n = 0\n for i in range(9999): n ^= i\n return n",
        "while True: f{n}()",
    ),
    "node": (
        "function f{n}() {{ return f{below}() + 1; }}",
        "function f0() { let n = 1; for (let i = 0; i < 9999; i++) n = n * 3 ^ i; return n; }",
        "for (;;) f{n}();",
    ),
    "php": (
        "function f{n}() {{ return f{below}() + 1; }}",
        "function f0() { for ($i = $n = 0; $i < 9999; $i++) $n ^= $i; return $n; }",
        "for (;;) f{n}();",
    ),
    "ruby": (
        "def f{n} = f{below} + 1",
        "def f0; i = 0; i += 1 while i < 9999; i; end",
        "f{n} while true",
    ),
    "perl": (
        "sub f{n} {{ f{below}() + 1 }}",
        "sub f0 { my $n = 0; $n ^= $_ for 1 .. 9999; $n }",
        "f{n}() while 1;",
    ),
    "java": (
        "static int f{n}() {{ return f{below}() + 1; }}",
        "class L { static int n; static int f0() "
        "{ for (int i = 0; i < 9999; i++) n = n * 3 ^ i; return n; }",
        "public static void main(String[] words) {{ for (;;) f{n}(); }} }}",
    ),
    "dotnet": (
        "[MethodImpl(MethodImplOptions.NoInlining)] static int f{n}() => f{below}() + 1;",
        "using System.Runtime.CompilerServices; class L { static int n; static int f0() "
        "{ for (int i = 0; i < 9999; i++) n = n * 3 ^ i; return n; }",
        "static void Main() {{ for (;;) f{n}(); }} }}",
    ),
    "erlang": (
        "f{n}() -> f{below}() + id(1).",
        "-module(l). -export([main/0]). id(N) -> erlang:phash2(N). "
        "f0() -> spin(9999). spin(0) -> id(0); spin(N) -> spin(N - 1).",
        "main() -> put(n, f{n}()), main().",
    ),
}


def source_of(language, depth):
    rung, bottom, top = SOURCES[language]
    rungs = (rung.format(n=n, below=n - 1) for n in range(1, depth))
    return "\n".join([bottom, *rungs, top.format(n=depth - 1)]) + "\n"


def build(folder, name, source, command):
    (folder / name).write_text(source)
    subprocess.run([*command, name], cwd=folder, check=True)


def ladder(language, depth, folder):
    """The command, whose chain has `depth` functions. No JIT inlines them."""
    source = source_of(language, depth)
    if language == "java":
        build(folder, "L.java", source, [jdks.DEBIAN.tool("javac")])
        return [jdks.DEBIAN.tool("java"), "-XX:-Inline", "-cp", folder, "L"]
    if language == "dotnet":
        build(folder, "L.cs", source, dotnets.Dotnet(dotnets.SDK).csc("-out:L.dll"))
        settings = dotnets.scenes().with_suffix(".runtimeconfig.json")
        shutil.copy(settings, folder / "L.runtimeconfig.json")
        return dotnets.DOTNETS["10"].run(folder / "L.dll")
    if language == "erlang":
        build(folder, "l.erl", source, [erlangs.DEBIAN.tool("erlc")])
        return [
            erlangs.DEBIAN.program,
            *erlangs.QUIET,
            "-noshell",
            "-pa",
            folder,
            "-s",
            "l",
            "main",
        ]
    if language == "node":
        return nodes.SYSTEM.run("--no-turbo-inlining", "-e", source)
    if language == "python":
        return [pythons.DEBIAN, "-Ic", source]
    return interpreters.DEBIANS[language].evaluate(**{language: source})
