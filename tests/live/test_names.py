"""Names from a file's own symbols, however it was linked."""

import re
import shutil
import subprocess

import pytest

from support.debug_data import assert_inlined, assert_named, assert_unnamed, sh
from support.harness import WORKLOADS, gather
from support.pprof import total

LAYOUTS = {
    "pie": ["-pie"],
    "non-pie": ["-no-pie"],
    "static": ["-static"],
    "no-build-id": ["-Wl,--build-id=none"],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_every_linker_gives_the_same_names(record, workload, linker, layout):
    program = workload("twin", "-g", f"-fuse-ld={linker}", *LAYOUTS[layout])
    assert_inlined(record("--", program, 0.3))


@pytest.mark.parametrize(
    "flags",
    [
        ["-pie", "-Wl,-Ttext-segment=0x7000000"],
        ["-pie", "-fuse-ld=lld", "-Wl,--image-base=0x7000000"],
    ],
    ids=["bfd", "lld"],
)
def test_nonzero_base(record, workload, flags):
    assert_inlined(record("--", workload("twin", "-g", *flags), 0.3))


def test_second_code_segment(record, workload):
    far = '-DPLACE=__attribute__((section(".far")))'
    program = workload("twin", "-g", "-no-pie", far, "-Wl,--section-start=.far=0x900000")
    headers = subprocess.check_output(["readelf", "-lW", program], text=True)
    assert len(re.findall(r"LOAD.* R E ", headers)) == 2
    assert_inlined(record("--", program, 0.3))


def address_of(path, name):
    return int(re.search(rf"(\w+) \w {name}$", subprocess.getoutput(f"nm {path}"), re.M)[1], 16)


def test_static_function_behind_an_exported_one_does_not_take_its_name(record, workload, folder):
    library = workload("twin", "-shared", "-fPIC", "-fno-toplevel-reorder")
    start = address_of(library, "alpha_work")
    assert 0 < start - address_of(library, "exported_neighbour") <= 64
    sh(f"strip -o bare.so {library}", folder)
    result = record("--", workload("spawn"), "reload", 1, 0.3, folder / "bare.so")

    assert_named(result, f"bare.so+{start:#x}")
    assert not result.having("exported_neighbour")


def test_symbol_without_a_size_does_not_reach_past_its_function(record, workload, folder):
    program = workload("twin", "-fno-toplevel-reorder")
    text = re.search(r"\.text +\w+ +(\w+)", subprocess.getoutput(f"readelf -SW {program}"))[1]
    offset = address_of(program, "exported_neighbour") - int(text, 16)
    sizeless = f"--add-symbol sizeless=.text:{offset},global,function"
    sh(f"objcopy -N alpha_work -N exported_neighbour {sizeless} {program} program", folder)

    assert_named(
        record("--", folder / "program", 0.3), f"program+{address_of(program, 'alpha_work'):#x}"
    )


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_plt_stubs(record, workload, linker, binding):
    program = workload("shapes", f"-fuse-ld={linker}", f"-Wl,-z,{binding}")
    arguments = ["--user-only", "--symbols", "names", "--", program, "plt", 0.3]
    samples = gather(lambda: record(*arguments).having("getpagesize@plt"), 3)
    assert {s.names[-2] for s in samples} == {"in_plt"}


def renamed(workload, folder, symbol):
    program = shutil.copy(workload("twin"), folder / "program")
    (folder / "names").write_text(f"alpha_work {symbol}\n")
    sh("objcopy --redefine-syms names program", folder)
    return program


def explosive_name():
    """f<A, B<A, A>, B<B<A, A>, B<A, A>>, ...>: each argument is twice the one before."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    return "_Z1fI1A1BIS0_S0_E" + "".join(f"S1_IS{d}_S{d}_E" for d in digits[2:]) + "Evv"


def endless_name():
    """The same in a parameter pack, which is searched to its end before anything is printed."""
    digits = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    return "_Z1fIDp1BI" + "S0_I" * 34 + "1A" + "".join(f"S{d}_E" for d in digits) + "Evv"


# It binds 62^9 lifetimes, in a part of the name that is not printed.
ENDLESS_RUST_NAME = "_RNvMINvC1a1bFGZZZZZZZZZ_EuEu1c"


@pytest.mark.parametrize(
    "symbol",
    [
        "_ZN5space5klass6methodEi",
        "_ZN" + "".join(f"9name{n:05}" for n in range(600)) + "Ev",
        "_Z1fI" + "".join(f"9type{n:05}" for n in range(600)) + "Evv",
    ],
    ids=["short", "6K of scopes", "6K of arguments"],
)
def test_cxx_names_are_demangled(record, workload, folder, symbol):
    oracle = subprocess.check_output(["llvm-cxxfilt", symbol], text=True).strip()
    name = oracle.removeprefix("void ").rpartition("(")[0]
    result = record("--", renamed(workload, folder, symbol), 0.3)

    assert_named(result, name)
    assert {frame.system_name for frame in result.profile.locations if frame.name == name} == {
        symbol
    }


@pytest.mark.parametrize(
    "symbol",
    [
        "_Zjunk",
        explosive_name(),
        "_Z1fI" + "P" * 15000 + "iEvv",
        "_Z" + "1a" * 20000,
        endless_name(),
        ENDLESS_RUST_NAME,
    ],
    ids=["malformed", "explosive", "deep", "40K", "endless", "endless Rust"],
)
def test_names_that_cannot_be_demangled_stay_raw(record, workload, folder, symbol):
    assert_named(record("--", renamed(workload, folder, symbol), 0.3), symbol)


@pytest.mark.parametrize("scheme", ["default", "v0"])
def test_rust_names_are_demangled(record, folder, scheme):
    flags = "-C symbol-mangling-version=v0" if scheme == "v0" else ""
    sh(f"rustc --edition=2021 -g {flags} -o program {WORKLOADS}/iterators.rs", folder)
    result = record("--", folder / "program", 0.3)
    ours = result.having("iterators::main")

    assert total(ours) >= 150 and not any(sample.marker for sample in ours)
    assert result.having("iterators::digest")
    assert not any(n.startswith(("_ZN", "_R")) for s in ours for n in s.with_inlined)
    raw = ours[0].frames[ours[0].names.index("iterators::main")].system_name
    assert raw.startswith("_R" if scheme == "v0" else ("_ZN", "_R"))


def test_rust_legacy_name_loses_its_hash(record, workload, folder):
    symbol = "_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE"
    assert_named(
        record("--", renamed(workload, folder, symbol), 0.3), "core::ptr::drop_in_place<u8>"
    )


def test_symbols_flag_trades_detail(record, workload):
    program = workload("twin", "-g", name="program")
    names = record("--symbols", "names", "--", program, 0.3)
    assert_named(names)
    assert all(frame.chain == [(frame.name, "", 0)] for frame in names.profile.locations)

    none = record("--symbols", "none", "--", program, 0.3)
    assert_unnamed(none)
    assert none.profile.mappings[0].build_id and "Symbols are missing" not in none.stderr


@pytest.mark.alone
@pytest.mark.parametrize("unloads", [False, True], ids=["still loaded", "gone"])
@pytest.mark.parametrize("when", ["before", "during"])
def test_bpf_program_is_named(start, workload, cgroup, when, unloads):
    """If any other program has its address during the capture, neither is named: so try again."""
    target = cgroup.child("target")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}

    def load():
        process = target.start(workload("bpf_user"), 0.5, **pipes)
        return process, process.stdout.readline().decode().strip()

    def attempt():
        process, tag = load() if when == "before" else (None, None)
        capture = start("--symbols", "names", "--cgroup", target.path)
        process, tag = (process, tag) if process else load()
        process.stdin.write(b"\n")
        process.stdin.flush()
        assert process.stdout.readline() == b"done\n"
        if unloads:
            process.communicate()
        samples = capture.stop().having(f"bpf_prog_{tag}_busy_filter")
        return samples if total(samples) >= 100 else []

    assert {frame.file for sample in gather(attempt, 100) for frame in sample.frames} >= {"[bpf]"}
