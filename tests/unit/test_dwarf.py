"""Lines and inlined calls from DWARF, against llvm-symbolizer."""

import random
import re
import shutil
from pathlib import Path

import pytest

from support.harness import BUILD
from support.llvm import SUBJECTS, Code, llvm_frames, our_frames, output_of

TOOL = BUILD / "sanitize" / "tests" / "tools" / "symbolize"
SOURCES = sorted((Path(__file__).parent / "inlining").glob("*.c"))
UNREADABLE = 3
MAX_INLINE_DEPTH = 128

VARIANTS = [
    *(
        f"{compiler} -gdwarf-{version} {extra}".strip()
        for compiler in ("gcc", "clang")
        for version in (4, 5)
        for extra in ("", "-gsplit-dwarf")
    ),
    "gcc -flto",
    "clang -flto -fuse-ld=lld",
    "gcc -gz=zlib",
    "gcc -gz=zlib-gnu",
    "gcc -no-pie",
    "clang -gdwarf64",
    "gcc -gdwarf-4 -fdebug-types-section",
]


def linker_for(folder, variant="gcc", sources=SOURCES, name="program"):
    """Compiles once. The result links with more flags, and returns the program."""
    compiler, *flags = variant.split()
    flags = ["-O2", "-g", "-Wno-unused-command-line-argument", *flags]
    objects = [f"{name}-{source.stem}.o" for source in sources]
    for source, output in zip(sources, objects, strict=True):
        output_of(compiler, *flags, "-c", source, "-o", output, cwd=folder)

    def link(*more):
        output_of(compiler, *flags, *more, *objects, "-o", name, cwd=folder)
        return folder / name

    return link


def build(*arguments, **options):
    return linker_for(*arguments, **options)()


class Expected:
    """What LLVM says about every byte of a program's code."""

    def __init__(self, program):
        self.code = Code(program)
        self.frames = llvm_frames(program, self.code.addresses)

    def ours(self, program):
        return our_frames(TOOL, program, self.frames)

    def check(self, program):
        status, frames = self.ours(program)
        assert self.code.differences(frames, self.frames)[:3] == []
        assert status == 0
        return frames


def chains(frames):
    return {tuple(frame.name for frame in chain) for chain in frames.values()}


@pytest.mark.parametrize("subject", SUBJECTS)
def test_large_programs_agree_with_llvm(subject, tmp_path):
    path = SUBJECTS[subject](tmp_path)
    code = Code(path)
    addresses = code.sample()
    status, frames = our_frames(TOOL, path, addresses)
    differences = code.differences(frames, llvm_frames(path, addresses))
    assert status == 0
    assert len(differences) <= len(addresses) * 0.005, differences[:3]
    assert sum(len(chain) > 1 for chain in frames.values()) > len(addresses) / 10


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_address_agrees_with_llvm(variant, tmp_path):
    program = reference = build(tmp_path, variant)
    if variant.startswith("clang") and "-gsplit-dwarf" in variant:
        # LLVM 14 misreads the range lists of these split units. The code is the same unsplit.
        reference = build(tmp_path, variant.replace("-gsplit-dwarf", ""), name="twin")
    frames = Expected(reference).check(program)
    assert ("rotate", "mix", "step", "digest") in chains(frames)


def test_functions_are_named_without_a_symbol_table(tmp_path):
    program = build(tmp_path)
    addresses = Code(program).addresses
    output_of("objcopy", "--strip-all", "--keep-section=.debug_*", program)
    _, frames = our_frames(TOOL, program, addresses)
    assert frames == {a: f for a, f in llvm_frames(program, addresses).items() if f[0].file}
    assert ("mix", "main") in chains(frames)


@pytest.mark.parametrize("compiler", ["gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-5"])
def test_discarded_functions_claim_nothing(compiler, tmp_path):
    """LLVM gets these wrong, so it is asked about a twin in which the function is short."""
    variant = f"{compiler} -ffunction-sections -Wl,--gc-sections"
    link_program = linker_for(tmp_path, f"{variant} -DWITH_FILLER")
    link_twin = linker_for(tmp_path, variant, name="twin")
    for linker in ("-fuse-ld=bfd", "-fuse-ld=gold", "-fuse-ld=lld"):
        Expected(link_twin(linker)).check(link_program(linker))


def test_a_unit_missing_from_the_address_index_is_found(tmp_path):
    output_of("clang", "-O2", "-g", "-c", SOURCES[0], cwd=tmp_path)
    output_of("gcc", "-O2", "-g", "main.o", SOURCES[1], "-o", "program", cwd=tmp_path)
    assert ("mix", "main") in chains(Expected(tmp_path / "program").check(tmp_path / "program"))


@pytest.mark.parametrize("variant", ["gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-5"])
def test_a_relative_build_folder_is_in_the_path_once(variant, tmp_path):
    """Distributions build like this."""
    (tmp_path / "lone.c").write_text("int main(void) { return 0; }")
    program = build(tmp_path, f"{variant} -fdebug-prefix-map={tmp_path}=./lib", [Path("lone.c")])
    _, frames = our_frames(TOOL, program, Code(program).addresses)
    files = {Path(chain[0].file) for chain in frames.values() if chain[0].name == "main"}
    assert files == {Path("lib/lone.c")}


def test_assembly_has_lines_but_no_name(tmp_path):
    source = tmp_path / "bare.s"
    source.write_text(".text\n.globl main\nmain:\nnop\nnop\n")
    program = build(tmp_path, "gcc -Wa,--noexecstack", [source])
    address = int(re.search(r"(\w+) T main", output_of("nm", program))[1], 16)
    status, frames = our_frames(TOOL, program, [address])
    assert (status, frames) == (0, {address: [("", str(source), 4, 0)]})


def test_a_chain_that_is_too_long_loses_its_inner_end(tmp_path):
    inline = "static inline __attribute__((always_inline)) void"
    lines = [f"volatile int sink; {inline} f0(void) {{ sink = 1; }}"]
    lines += [f"{inline} f{i + 1}(void) {{ f{i}(); sink = 2; }}" for i in range(130)]
    source = tmp_path / "deep.c"
    source.write_text("\n".join([*lines, "int main(void) { f130(); }"]))
    program = build(tmp_path, sources=[source])
    expected = Expected(program)
    assert max(map(len, expected.frames.values())) > MAX_INLINE_DEPTH
    expected.frames = {a: chain[-MAX_INLINE_DEPTH:] for a, chain in expected.frames.items()}
    expected.check(program)


def test_more_split_units_than_are_kept_open(tmp_path):
    sources = [tmp_path / f"unit{i}.c" for i in range(34)]
    for source in sources:
        body = f"long {source.stem}(long x) {{ return mix(x); }}"
        source.write_text(f'#include "{SOURCES[0].parent}/mix.h"\n{body}\n')
    program = build(tmp_path, "gcc -gsplit-dwarf", [*sources, *SOURCES])
    assert ("mix", "unit33") in chains(Expected(program).check(program))


def assert_nothing_wrong(frames, expected):
    """Frames and fields may be missing, but each frame that is there fits a right one, in order."""

    def fits(ours, theirs):
        return all(a == b or not a for a, b in zip(ours, theirs, strict=True))

    for address, chain in frames.items():
        right = iter(expected.frames[address])

        # With no scopes at all, the symbol is all that is known of the function.
        if len(chain) == 1 and not chain[0].start_line:
            assert chain[0].name in ("", expected.frames[address][-1].name)
            chain = [chain[0]._replace(name="")]
        assert all(any(fits(ours, theirs) for theirs in right) for ours in chain), hex(address)


def share_with_dwz(program, *flags):
    twin, shared = program.with_name("twin"), program.with_name("shared")
    shutil.copy(program, twin)
    output_of("dwz", *flags, "-m", shared, "-M", shared, program, twin)
    return shared


@pytest.mark.parametrize(
    ("variant", "flags"),
    [("gcc -gdwarf-4", []), ("gcc -gdwarf-5", []), ("gcc -gdwarf-5", ["--dwarf-5"])],
)
def test_dwz_needs_its_shared_file(variant, flags, tmp_path):
    program = build(tmp_path, variant)
    expected = Expected(program)
    shared = share_with_dwz(program, *flags)
    expected.check(program)

    shared.unlink()
    status, frames = expected.ours(program)
    assert status == UNREADABLE
    assert not any("rotate" in chain for chain in chains(frames))
    assert_nothing_wrong(frames, expected)


def test_dwz_may_share_nothing_but_strings(tmp_path):
    programs = []
    for name in ("int", "long"):
        source = tmp_path / f"{name}.c"
        source.write_text(f"{name} main(void) {{ return 0; }}")
        programs.append(build(tmp_path, sources=[source], name=name))
    expected, shared = Expected(programs[0]), tmp_path / "shared"
    output_of("dwz", "-m", shared, *programs)
    assert ".debug_info" not in output_of("readelf", "-SW", shared)
    expected.check(programs[0])


@pytest.mark.parametrize("version", [4, 5])
def test_a_missing_dwo_file_costs_only_its_own_calls(version, tmp_path):
    program = build(tmp_path, f"gcc -gdwarf-{version} -gsplit-dwarf")
    expected = Expected(program)
    (tmp_path / "program-main.dwo").unlink()
    status, frames = expected.ours(program)
    assert status == UNREADABLE
    assert ("mix", "step", "stir") in chains(frames) and ("mix", "main") not in chains(frames)
    assert_nothing_wrong(frames, expected)


def test_zstd_is_read_or_leaves_the_symbols(tmp_path):
    """libelf reads zstd from version 0.189 on."""
    program = build(tmp_path)
    expected = Expected(program)
    output_of("objcopy", "--compress-debug-sections=zstd", program)
    status, frames = expected.ours(program)
    assert status == UNREADABLE or frames == expected.frames
    assert ("main",) in chains(frames)
    assert_nothing_wrong(frames, expected)


@pytest.mark.parametrize("section", ["abbrev", "addr", "line", "line_str", "rnglists", "str"])
def test_a_missing_section_is_reported(section, tmp_path):
    program = build(tmp_path, "clang -gdwarf-5")
    expected = Expected(program)
    output_of("objcopy", f"--remove-section=.debug_{section}", program)
    status, frames = expected.ours(program)
    assert status == UNREADABLE
    assert_nothing_wrong(frames, expected)


def test_no_debug_data_is_no_error(tmp_path):
    program = build(tmp_path, "gcc -g0")
    Expected(program).check(program)


@pytest.mark.parametrize("variant", ["gcc -gdwarf-4", "gcc -gdwarf-5", "clang", "gcc -gz"])
def test_corruption_neither_hangs_nor_crashes(variant, tmp_path):
    """No path of this run gets into the program, so a seed does the same damage every time."""
    shutil.copytree(SOURCES[0].parent, tmp_path, dirs_exist_ok=True)
    sources = [Path(source.name) for source in SOURCES]
    program = build(tmp_path, f"{variant} -fdebug-prefix-map={tmp_path}=/build", sources)
    assert bytes(tmp_path) not in program.read_bytes()
    addresses, original = Code(program).addresses, program.read_bytes()
    pattern = r"\.debug_(?!loc|aranges)\w+ +PROGBITS +\w+ (\w+) (\w+)"
    sections = re.findall(pattern, output_of("readelf", "-SW", program))
    statuses = set()
    for seed in range(15):
        chance, content = random.Random(seed), bytearray(original)
        offset, size = (int(field, 16) for field in chance.choice(sections))
        for _ in range(chance.choice([1, 4, 32])):
            content[offset + chance.randrange(size)] = chance.choice(
                [0, 255, chance.randrange(256)]
            )
        program.write_bytes(content)
        status, _ = our_frames(TOOL, program, addresses)
        assert status in (0, UNREADABLE), seed
        statuses.add(status)
    assert UNREADABLE in statuses
