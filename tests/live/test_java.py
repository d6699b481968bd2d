"""Java, read from real JVMs that have no flag for profiling.

The options that some tests give only choose a compiler, a collector or a heap size.
"""

import json
import re
import statistics
import subprocess
from pathlib import Path

import pytest

from support.dumps import dump, source_stack
from support.frames import (
    breaks,
    check_agent_windows,
    check_shares,
    functions,
    inside,
    source_frames,
)
from support.harness import PATIENCE, STACKTAP, let_work, wait_until
from support.jdks import (
    JDKS,
    classes,
    debians_jdk,
    each_jdk,
    each_jdk_and_two_in_ci,
    is_whole,
    line_of,
    on_jdks,
    stable_name,
)
from support.pprof import nanoseconds, share, total
from support.runtimes import needs

pytestmark = pytest.mark.names_only

TASKS = ["Shares$Half.run", "Shares$ThreeTenths.run", "Shares$OneFifth.run"]


def start_until_ready(target, jdk, *words):
    process = target.start(*jdk.java(*words), stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    return process


def check_tasks(result, printed):
    spent = json.loads(printed)
    expected = {name: 100 * used / sum(spent) for name, used in zip(TASKS, spent, strict=True)}

    assert list(expected.values()) == pytest.approx([50, 30, 20], abs=3)
    check_shares(inside(result, "Shares.burn"), expected, is_whole)
    assert "warning" not in result.stderr and "left as [jit]" not in result.stderr
    check_all_is_named_once_the_jvm_is_up(result)


def check_all_is_named_once_the_jvm_is_up(result):
    """Before it has an interpreter, a JVM runs a few stubs, such as one that asks for the CPUID."""
    is_java = [s for s in result.samples if any(f.chain[0][1].endswith(".java") for f in s.frames)]
    up = min(sample.labels["timestamp"] for sample in is_java)

    assert not [s.names for s in result.having("[jit]") if s.labels["timestamp"] > up]


@each_jdk_and_two_in_ci
def test_known_shares(record, jdk):
    """It runs long enough that the warm-up is a small share, also in a slow guest."""
    result = record("--timeline", "--", *jdk.java("Shares", 3))
    check_tasks(result, result.stdout)

    hot = statistics.mode(tuple(source_frames(sample)) for sample in inside(result, TASKS[0]))
    assert list(hot) == [
        ("Shares.main", "Shares.java", line_of("Shares.java", "200000")),
        ("Shares.burn", "Shares.java", line_of("Shares.java", "task.run")),
        (TASKS[0], "Shares.java", line_of("Shares.java", "value + 1")),
    ]
    java = [frame for s in inside(result, TASKS[0]) for frame in s.frames if frame.chain[0][1]]
    assert not any(frame.system_name for frame in java if not frame.mapping)


@debians_jdk
@pytest.mark.alone
def test_jvms_that_come_and_go_during_the_capture_keep_their_names(record, jdk):
    script = 'for _ in 1 2 3; do "$@"; done; sleep 0.3'
    result = record("--", "sh", "-c", script, "sh", *jdk.java("Scenes", "lambda", 0.15))
    samples = inside(result, "Work.spin")

    assert len({sample.labels["pid"] for sample in samples}) == 3
    assert total(samples) > 300 and share(samples, is_whole) >= 99
    assert share(result.samples, lambda s: {"[unknown]", "[jit]"} & {*s.names}) < 2


def inlined_shares(record, jdk, options, kind):
    result = record("--", *jdk.java("-Xbatch", *options, "Inlined", kind, 1.5))
    samples = [s for s in inside(result, "Work.repeat") if "Work.cpuSeconds" not in functions(s)]

    # The leaf's frame is that of the lambda or its target, so all else is inlined.
    assert share(samples, lambda s: re.search("Lambda|Polls", s.user[-1])) > 95
    return samples


@each_jdk_and_two_in_ci
def test_inlined_loops_have_their_shares(record, jdk):
    expected = {"Inlined.half": 50, "Inlined.threeTenths": 30, "Inlined.oneFifth": 20}

    check_shares(inlined_shares(record, jdk, [], "long"), expected, is_whole)


COUNTED = {"Inlined.countedHalf": 50, "Inlined.countedThreeTenths": 30}
COUNTED |= {"Inlined.countedOneFifth": 20}


@on_jdks([name for name in JDKS if name != "8"])
def test_inlined_counted_loops_have_their_shares_where_they_have_polls(record, jdk):
    check_shares(inlined_shares(record, jdk, ["-XX:+UseG1GC"], "int"), COUNTED, is_whole)


@each_jdk
def test_inlined_code_with_no_record_counts_as_the_compiled_method(record, jdk):
    """The next record after those loops is the decoy's."""
    samples = inlined_shares(record, jdk, ["-XX:+UseSerialGC"], "int")

    assert total(samples) > 1000
    assert share(samples, lambda s: re.search("Lambda|withoutPolls", functions(s)[-1])) > 99


@each_jdk
def test_records_that_a_jvm_keeps_for_another_tool_are_used(record, jdk):
    options = ["-XX:+UseSerialGC", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]

    check_shares(inlined_shares(record, jdk, options, "int"), COUNTED, is_whole)


APART = ["-XX:CompileCommand=dontinline,Ladder*::rung*"]
TIERS = {
    "interpreted": ["-Xint"],
    "c1": [*APART, "-XX:TieredStopAtLevel=1"],
    "c2": [*APART, "-XX:-TieredCompilation"],
    "mixed": APART + [f"-XX:CompileCommand=exclude,Ladder*::rung{n}" for n in (1, 4, 6, 8)],
    "inlined": [],
    "frame-pointers": [*APART, "-XX:+PreserveFramePointer"],
}


def check_rungs(samples):
    """A stack that is not marked must have every rung up to its leaf, each once."""
    for sample in filter(is_whole, samples):
        rungs = [int(name[-1]) for name in functions(sample) if ".rung" in name]
        assert functions(sample)[0] == "Ladder.main", ";".join(sample.with_inlined)
        assert rungs == list(range(len(rungs))), ";".join(sample.with_inlined)


@pytest.fixture
def climb(record, target, jdk):
    def check(options, *flags):
        process = start_until_ready(target, jdk, *options, "Ladder")
        result = record("--pid", process.pid, "--max-samples", 2000, *flags)
        samples = [s for s in result.samples if any(".rung" in name for name in functions(s))]

        assert total(samples) > 300
        assert share(samples, is_whole) >= 98, breaks(samples)
        assert share(samples, lambda s: "[unknown]" in s.names) < 0.5
        check_rungs(samples)
        return result

    return check


@each_jdk
@pytest.mark.parametrize("tiers", TIERS)
def test_no_caller_is_skipped_in_prologues_epilogues_and_stubs(climb, tiers):
    climb(TIERS[tiers], "-F", 2999)


THROWERS = {name: TIERS[name] for name in ("c1", "c2")}
THROWERS["interpreted"] = [*APART, "-XX:CompileCommand=exclude,Ladder::rung7"]


@on_jdks(JDKS, in_ci=[])
@pytest.mark.parametrize("thrower", THROWERS)
def test_method_that_throws_keeps_its_caller(record, target, jdk, thrower):
    """It pops its frame, and then jumps to a stub, which asks the JVM for the handler."""
    process = start_until_ready(target, jdk, *THROWERS[thrower], "-Dcalls.per.throw=2", "Ladder")
    result = record("--pid", process.pid, "--max-samples", 12000, "-F", 2999)
    leaves = [s for s in result.samples if s.user[-1:] == ["Ladder.rung7"]]
    in_main = [s for s in result.samples if s.labels["tid"] == leaves[0].labels["tid"]]
    stubs = [s for s in in_main if re.search("xception|rethrow", ";".join(s.user))]

    for samples in leaves, stubs:
        assert total(samples) > 100 and share(samples, is_whole) >= 99.9, breaks(samples)
        check_rungs(samples)


@each_jdk_and_two_in_ci
def test_snapshots_give_the_same_stacks(climb):
    assert climb(TIERS["mixed"], "--unwind", "snapshot", "-F", 499).stats["unwound"]["kernel"] == 0


@each_jdk
@pytest.mark.parametrize("name", ["G1", "Serial", "Parallel"])
def test_each_collector(climb, name):
    climb([f"-XX:+Use{name}GC", "-Xmx64m", *APART], "-F", 2999)


@on_jdks([name for name in JDKS if name not in ("8", "11")])
@pytest.mark.parametrize("name", ["Z", "Shenandoah"])
def test_each_concurrent_collector(climb, name):
    climb([f"-XX:+Use{name}GC", "-Xmx64m", *APART], "-F", 2999)


@on_jdks([name for name in JDKS if name not in ("8", "11")], in_ci=[])
def test_collectors_barriers_in_the_interpreter(climb):
    climb(["-XX:+UseShenandoahGC", "-Xmx64m", "-Xint"], "-F", 2999)


def scene(record, jdk, *words):
    result = record("--", *jdk.java(*words))
    samples = inside(result, "Work.spin")
    assert total(samples) > 200
    return samples


@each_jdk
@pytest.mark.parametrize("caller", ["deoptimised", "replaced"])
def test_frame_that_awaits_deoptimisation_keeps_its_inlined_calls(record, jdk, caller):
    """The second caller also got its compiled frame by on-stack replacement."""
    options = ["-Xbatch", "-XX:CompileCommand=dontinline,Scenes::loadAndSpin"]
    chain = [
        ("Scenes.helper", "Scenes.java", line_of("Scenes.java", "helper's call")),
        (f"Scenes.{caller}", "Scenes.java", line_of("Scenes.java", f"{caller}'s call")),
    ]
    samples = scene(record, jdk, *options, "Scenes", caller, 0.4)

    assert share(samples, lambda s: is_whole(s) and chain in (f.chain for f in s.frames)) >= 99


@each_jdk_and_two_in_ci
@pytest.mark.parametrize("options", [["-Xint"], []], ids=["interpreted", "compiled"])
def test_jni_in_both_directions(record, workload, jdk, options):
    headers = [f"-I{classes()}/include", f"-I{classes()}/include/linux"]
    library = workload("jni_calls", "-shared", "-fPIC", *headers, name="libcalls.so")
    result = record("--", *jdk.java(*options, "Scenes", "jni", 1, library))
    down = ["Scenes.callC", "Java_Scenes_callC"]
    twice = [*down, "Scenes.calledFromC", *down]

    for leaf, above in ("spin_in_c", twice), ("Work.spin", [*twice, "Scenes.calledFromC"]):
        samples = [sample for sample in result.samples if leaf in sample.with_inlined]

        def is_right(sample, above=above):
            return is_whole(sample) and [n for n in sample.with_inlined if n in twice] == above

        assert total(samples) > 10 and share(samples, is_right) >= 99


@each_jdk_and_two_in_ci
def test_lambdas_have_the_same_name_in_each_run(record, jdk):
    expected = ["Scenes.main", "Scenes$$Lambda.run", "Scenes.lambda$main", "Scenes.\U0001d49cgröße"]

    for more in [], ["after another"]:
        for sample in scene(record, jdk, "Scenes", "lambda", 0.3, *more):
            assert [re.sub(r"\$\d+$", "", name) for name in functions(sample)[:4]] == expected


@on_jdks(["21", "25"])
def test_virtual_thread_has_its_own_frames_on_its_carriers(record, jdk):
    """After it has parked, its older frames stay in the heap until it returns to them."""
    samples = scene(record, jdk, "Scenes", "virtual", 1)
    resumed = [sample for sample in samples if "Scenes.afterParking" in functions(sample)]
    fresh = [sample for sample in samples if sample not in resumed]
    own = ["Scenes.virtualRoot", "Scenes.virtualLeaf", "Work.spin"]

    assert total(fresh) > 100 and total(resumed) > 100
    assert share(fresh, lambda s: is_whole(s) and ";".join(own) in ";".join(functions(s))) >= 99
    assert share(samples, lambda s: "java.lang.VirtualThread.runContinuation" in functions(s)) >= 99
    for sample in resumed:
        assert sample.marker or functions(sample).count("Scenes.descend") == 21


@on_jdks(["25"])
def test_foreign_calls_in_both_directions(record, folder, jdk):
    (folder / "Sort.java").write_text("""
        import java.lang.foreign.*;
        import java.lang.invoke.*;
        class Sort {
            static int compare(long a, long b) { Work.spin(); return 0; }
            public static void main(String[] none) throws Throwable {
                var linker = Linker.nativeLinker();
                var word = ValueLayout.JAVA_LONG;
                var type = FunctionDescriptor.of(ValueLayout.JAVA_INT, word, word);
                var address = ValueLayout.ADDRESS;
                var own = MethodHandles.lookup()
                    .findStatic(Sort.class, "compare", type.toMethodType());
                linker.downcallHandle(linker.defaultLookup().findOrThrow("qsort"),
                        FunctionDescriptor.ofVoid(address, word, word, address))
                    .invokeExact(Arena.global().allocate(800), 800L, 1L,
                        linker.upcallStub(own, type, Arena.global()));
            }
        }""")
    flags = ["-cp", classes(), "-d", folder, folder / "Sort.java"]
    subprocess.run([jdk.tool("javac"), *flags], check=True)
    samples = scene(record, jdk, "-cp", f"{classes()}:{folder}", "Sort")

    def is_right(sample):
        names = ";".join(sample.with_inlined)
        return is_whole(sample) and re.search(r"Sort\.main;.*qsort.*;Sort\.compare", names)

    assert share(samples, is_right) >= 99


def count_made_classes(result):
    """Checks that each has the name that its caller expects."""
    named = set()
    for sample in result.samples:
        names = ";".join(functions(sample))
        numbers = set(map(int, re.findall(r"(?:Made|work)(\d+)", names)))
        if via := re.search(r"\.via(\d)", names):
            assert len(numbers) <= 1 and all(n % 5 == int(via[1]) for n in numbers), names
            named |= numbers
    return len(named)


@each_jdk
@pytest.mark.parametrize("unwind", ["auto", "snapshot"])
def test_classes_that_take_each_others_place_keep_their_own_names(record, jdk, unwind):
    command = jdk.java("-XX:+UseSerialGC", "-Xmx16m", "Unloading", 1)
    result = record("--unwind", unwind, "--", *command)

    assert int(result.stdout) > 20 and count_made_classes(result) > 20


@each_jdk
@pytest.mark.parametrize("unwind", ["auto", "snapshot"])
def test_code_that_takes_other_codes_place_keeps_its_own_name(record, folder, jdk, unwind):
    """The JVM lists each compilation with its address, which shows that addresses were reused."""
    options = ["-XX:+UseSerialGC", "-Xmx32m", "-Xbatch", "-XX:ReservedCodeCacheSize=3m"]
    options += [
        "-XX:+UnlockDiagnosticVMOptions",
        "-XX:+LogCompilation",
        f"-XX:LogFile={folder}/log",
    ]
    result = record("--unwind", unwind, "--", *jdk.java(*options, "Unloading", 1.5, "keep"))
    addresses = re.findall(r"<nmethod .* address='(\w+)'.*Made", (folder / "log").read_text())

    assert len(set(addresses)) < len(addresses) and count_made_classes(result) > 20


def jstack(jdk, pid):
    """Each thread's frames by its name, as source_frames() gives them."""
    text = subprocess.check_output([jdk.tool("jstack"), str(pid)], text=True, timeout=PATIENCE)
    place = r"(?m)^\tat (.+)\((?:[^()]+/)?([^/:()]+):?(\d*)\)$"
    return {
        block.split('"')[1]: [
            (stable_name(name), file, int(line or 0))
            for name, file, line in reversed(re.findall(place, block))
        ]
        for block in text.split("\n\n")
        if block.startswith('"')
    }


@pytest.fixture
def sleepers(target, jdk):
    return start_until_ready(target, jdk, "-Xbatch", "Sleepers")


def without_files_of_native_methods(stack):
    return [(name, file if line else "", line) for name, file, line in stack]


def settled_stacks(jdk, pid):
    def look():
        return {k: v for k, v in jstack(jdk, pid).items() if k.startswith("in-")}

    stacks = look()
    while (again := look()) != stacks:
        stacks = again
    assert len(stacks) == 5
    return list(map(without_files_of_native_methods, stacks.values()))


@each_jdk
def test_dump_has_the_stacks_that_jstack_shows(cgroup, sleepers, jdk):
    expected = settled_stacks(jdk, sleepers.pid)
    (process,) = dump(cgroup, sleepers.pid)
    found = [without_files_of_native_methods(source_stack(stack)) for stack in process["stacks"]]

    assert [stack for stack in expected if stack not in found] == []


@each_jdk_and_two_in_ci
@pytest.mark.parametrize("mode", ["off-cpu", "wall"])
def test_sleeping_threads_have_the_stacks_that_jstack_shows(record, sleepers, jdk, mode):
    expected = settled_stacks(jdk, sleepers.pid)
    result = record("--mode", mode, "--pid", sleepers.pid, "-d", "500ms")

    for stack in expected:
        same = [
            s for s in result.samples if without_files_of_native_methods(source_frames(s)) == stack
        ]
        assert nanoseconds(filter(is_whole, same)) > 400e6, stack
    assert any(len(f.chain) > 1 and f.name == "Sleepers.outer" for f in result.profile.locations)

    naps = inside(result, "Sleepers.nap")
    assert total(naps) > 20 and share(naps, is_whole) >= 99
    assert result.stats["unwound"]["kernel"] > 20


@pytest.fixture
def running(target, jdk):
    return start_until_ready(target, jdk, "Scenes", "announced", 1000)


@debians_jdk
def test_agent_names_frames_in_each_window(cgroup, folder, out, target, running):
    check_agent_windows(cgroup, folder, out, target, "Work.spin", is_whole)


@debians_jdk
def test_top_shows_methods(cgroup, target, running):
    assert "Work.spin" in cgroup.run(STACKTAP, "top", "--cgroup", target.path, "-d", "1s").stdout


@debians_jdk
def test_another_users_jvm_in_a_container(record, folder, jdk):
    """Its files are in a mount that only it sees, its pid is 1, and it keeps no counters."""
    (folder / "mount").mkdir()
    script = f"""mount -t tmpfs none {folder}/mount; cd {folder}/mount
        mkdir jdk; mount --bind {jdk.home} jdk; cp -r {classes()} classes
        exec setpriv --reuid 4321 --regid 4321 --clear-groups \\
            jdk/bin/java -XX:-UsePerfData -cp classes Shares 1.5"""
    result = record("--timeline", "--", "unshare", "-mpf", "--mount-proc", "sh", "-ec", script)

    check_tasks(result, result.stdout)


@debians_jdk
@pytest.mark.parametrize("language", ["java", "jit", "native"])
def test_language_chooses_its_samples(record, jdk, language):
    result = record("--language", language, "--", *jdk.java("Shares", 0.3))

    assert total(result.samples) > 10
    assert (total(inside(result, "Shares.burn")) > 200) == (language != "native")
    assert share(result.samples, functions) > 90 or language == "native"


@on_jdks(["debian", "21", "25"])
def test_flags_for_a_perf_map_do_no_harm(start, target, jdk):
    flags = ["+PreserveFramePointer", "+UnlockDiagnosticVMOptions", "+DumpPerfMapAtExit"]
    capture = start("--cgroup", target.path, "--timeline")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = target.start(*jdk.java(*(f"-XX:{flag}" for flag in flags), "Shares", 1.5), **pipes)
    printed = process.stdout.readline()
    command = [jdk.tool("jcmd"), str(process.pid), "Compiler.perfmap"]
    subprocess.run(command, check=True, timeout=PATIENCE)
    process.communicate(timeout=PATIENCE)
    result = capture.stop()
    Path(f"/tmp/perf-{process.pid}.map").unlink()

    check_tasks(result, printed)


def damage(pid, symbol):
    """Overwrites a variable that only debuggers read, in a JVM of our own."""
    line = next(x for x in Path(f"/proc/{pid}/maps").read_text().splitlines() if "libjvm.so" in x)
    listing = subprocess.check_output(["nm", "-D", line.split()[-1]], text=True)
    offset = re.search(rf"(\w+) \w {symbol}\b", listing)[1]
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(int(line.split("-")[0], 16) + int(offset, 16))
        memory.write((24).to_bytes(8, "little"))


@debians_jdk
@pytest.mark.parametrize(
    "symbol", ["gHotSpotVMStructs", "gHotSpotVMTypes", "gHotSpotVMStructEntryOffsetOffset"]
)
def test_corrupt_jvm_gets_native_frames_and_one_warning(start, target, jdk, symbol):
    processes = [start_until_ready(target, jdk, "Scenes", "announced", 1000) for _ in range(2)]
    for process in processes:
        damage(process.pid, symbol)
    capture = start("--cgroup", target.path)
    wait_until(lambda: "no Java frames" in capture.stderr)
    result = capture.stop()

    assert result.stderr.count("no Java frames for") == 1
    assert result.having("[jit]") and not any(map(functions, result.samples))
    assert all(process.poll() is None for process in processes)


def test_jvm_that_is_not_hotspot_gets_native_frames_and_one_warning(start, target, workload):
    library = workload("twin", "-shared", "-fPIC", name="libjvm.so")
    command = ["env", f"LD_PRELOAD={library}", workload("toy_vm", "-rdynamic"), "outer", "work"]
    processes = [target.start(*command, stdout=subprocess.DEVNULL) for _ in range(2)]
    capture = start("--cgroup", target.path)
    wait_until(lambda: "no Java frames" in capture.stderr)
    let_work([process.pid for process in processes], 0.1)
    result = capture.stop()

    assert result.stderr.count(f"no Java frames for {library}, only native ones") == 1
    assert total(result.having("work")) > 100


@debians_jdk
def test_without_the_right_to_read_memory_says_so(record, jdk):
    other = ["setpriv", "--reuid", 4321, "--regid", 4321, "--clear-groups"]
    script = f"exec {jdk.tool('java')} -version"
    prefix = ["setpriv", "--bounding-set", "-sys_ptrace"]
    result = record("--", *other, "sh", "-c", script, prefix=prefix)

    assert result.stderr.count("they need CAP_SYS_PTRACE") == 1


@needs("scalac")
@on_jdks(["8"], in_ci=[])
def test_scala_is_just_bytecode(record, folder, jdk):
    (folder / "Shop.scala").write_text("""object Shop {
        def total(prices: List[Long]): Long = prices.map(price => price * price % 7).sum
        def main(none: Array[String]): Unit = (1 to 20000).foreach(_ => total(List.range(0L, 999L)))
        }""")
    environment = {"JAVA_HOME": str(jdk.home), "PATH": "/usr/bin:/bin"}
    subprocess.run(["scalac", "Shop.scala"], cwd=folder, env=environment, check=True)
    path = f"{folder}:/usr/share/java/scala-library.jar"
    samples = inside(record("--", jdk.tool("java"), "-cp", path, "Shop"), "Shop$.total")

    assert total(samples) > 50 and share(samples, is_whole) >= 95
    assert all(("Shop$.total", "Shop.scala", 2) in source_frames(sample) for sample in samples)
