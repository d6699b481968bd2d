"""Seeded, and under the sanitizers."""

import gzip
from collections import Counter
from random import Random

import pytest

from support.harness import BUILD
from support.pprof_build import Builder, field, message
from support.reports import contents, folded, random_profile, report, run_report

SANITIZED = {"program": BUILD / "sanitize" / "stacktap"}
BINARY = {"text": False, "errors": None, **SANITIZED}


def rewritten(*arguments):
    return contents(gzip.decompress(report("--format=pprof", *arguments, **BINARY)))


@pytest.mark.parametrize("seed", range(5))
def test_pprof_is_read_and_written_without_loss(seed, tmp_path):
    random = Random(seed)
    builder = random_profile(
        random,
        comments=["one", "two"],
        default_sample_type="samples",
        doc_url="http://localhost/doc",
        keep_frames="k",
    )
    builder.add([], -5, -(2**40), zero=(0, "bytes"), negative=-3, text="é\n;")
    data = builder.encode()

    # A column, a start line, a system name and a folded location, which the builder has not.
    data += field(5, message(9001, 1, 2, 3, 77))
    data += field(4, message(9002, 0, 2**63 + 5, message(9001, -1, 8), 1))
    data += field(2, field(1, 9002) + field(2, 1) + field(2, 2)) + field(99, b"unknown")
    (tmp_path / "p").write_bytes(gzip.compress(data) if seed % 2 else data)
    assert rewritten(tmp_path / "p") == contents(data)


@pytest.mark.parametrize("seed", range(5))
def test_merging_keeps_every_sum_in_any_order(seed, tmp_path):
    random = Random(seed)
    builders = [
        random_profile(Random(random.randint(0, 2)), random.randint(0, 200)) for _ in range(4)
    ]
    paths = [builder.write(tmp_path / str(n)) for n, builder in enumerate(builders)]
    wanted = Counter()
    for builder in builders:
        wanted.update({key: cpu for key, (_, cpu) in contents(builder.encode())["samples"].items()})

    random.shuffle(paths)
    report(*paths[:2], "-o", tmp_path / "half", **SANITIZED)
    merged = rewritten(tmp_path / "half", *paths[2:])["samples"]
    assert {key: cpu for key, (_, cpu) in merged.items()} == wanted
    assert all(cpu == 1000 * count for count, cpu in merged.values())


@pytest.mark.parametrize("seed", range(5))
def test_names_survive_folded_text(seed, tmp_path):
    random = Random(seed)
    alphabet = "ab ;#\n\r\t\x1b\x7f1é<>\\-"
    builder, wanted = Builder("samples/count"), Counter()
    for count in range(1, 200):
        stack = [
            "".join(random.choices(alphabet, k=random.randint(1, 4)))
            for _ in range(random.randint(1, 4))
        ]
        builder.add(stack, count)
        wanted[tuple(name.encode() for name in reversed(stack))] += count
    report(builder.write(tmp_path / "p"), "-o", tmp_path / "p.folded", **SANITIZED)

    assert (tmp_path / "p.folded").read_bytes().count(b"\n") == len(wanted)
    found = rewritten(tmp_path / "p.folded")["samples"]
    assert {
        tuple(place[0][0][0][0] for place in stack): count for (stack, _), (count,) in found.items()
    } == wanted


@pytest.mark.parametrize("seed", range(3))
def test_focus_and_ignore_split_a_profile_in_two(seed, tmp_path):
    path = random_profile(Random(seed)).write(tmp_path / "p")
    halves = [
        Counter(folded(f"--{flag}=sort_.*e", path, **SANITIZED)) for flag in ("focus", "ignore")
    ]
    assert all(halves) and sum(halves, Counter()) == folded(path)
    assert folded("--base", path, path, **SANITIZED) == {}


def test_damage_gives_an_error_or_a_profile_and_never_a_crash(tmp_path):
    random = Random(1)
    whole = random_profile(random, 8, drop_frames="hash.*").encode()
    for number in range(600):
        data = bytearray(whole if number % 4 else b"main;work 12\r\nmain;\\x3b x 3.0\n# note\n")
        for _ in range(random.randint(1, 3)):
            at = random.randrange(len(data))
            data[at : at + random.randint(0, 2)] = random.randbytes(random.randint(0, 2))
        (tmp_path / f"{number}").write_bytes(data)

    outcomes = [
        run_report(f"--format={kind}", "--tagleaf=size", "--lines", tmp_path / str(n), **SANITIZED)
        for n, kind in zip(range(60), ["top", "tree", "html"] * 20, strict=True)
    ]
    assert {outcome.returncode for outcome in outcomes} == {0, 1}
    outcomes.append(
        run_report("--from=1000000000", "--to=1000000001", "-n1", tmp_path, **SANITIZED)
    )
    for outcome in outcomes:
        assert all(line.startswith("stacktap: ") for line in outcome.stderr.splitlines()), (
            outcome.stderr
        )
