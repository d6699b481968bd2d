"""The programs of the survey, and the inputs that it makes for them.

scripts/install-deps.sh has their packages, under "survey".
"""

import math
import random
import struct
import subprocess
import wave

from support.harness import ROOT
from support.stock import COMPILE, QUERY

WORDS = 5000
TEXT_BYTES = 24_000_000
PICTURE_SIDE = 2000
SOUND_SECONDS = 120

NUMPY = "import numpy as n; a = n.random.rand(900, 900); [{} for _ in range({})]"
SPEED = "/usr/bin/openssl speed -seconds 3"
FFMPEG = "/usr/bin/ffmpeg -nostdin -threads 1"
PATTERN = f"{FFMPEG} -f lavfi -i testsrc2=size=1280x720:duration=20 -threads 1"

# Each line is a shell command. It runs again and again, in the folder of the inputs.
PROGRAMS = {
    "compression": {
        "gzip": "/usr/bin/gzip -9 <text",
        "bzip2": "/usr/bin/bzip2 -9 <text",
        "xz": "/usr/bin/xz -T1 <text",
        "zstd": "/usr/bin/zstd -15 <text",
        "zstd -d": "/usr/bin/zstd -b1 -d -i3 text.zst",
        "lz4": "/usr/bin/lz4 -12 <text",
        "brotli": "/usr/bin/brotli -q 9 <text",
        "7z": "/usr/bin/7z b -mmt1",
    },
    "crypto": {
        "openssl aes-gcm": f"{SPEED} -bytes 16384 -evp aes-128-gcm",
        "openssl chacha20": f"{SPEED} -bytes 16384 -evp chacha20-poly1305",
        "openssl sha256": f"{SPEED} -bytes 16384 -evp sha256",
        "openssl sha512": f"{SPEED} -bytes 16384 -evp sha512",
        "openssl rsa": f"{SPEED} rsa2048",
        "openssl ecdsa": f"{SPEED} ecdsap256",
        "gpg": "/usr/bin/gpg --homedir gnupg --batch --print-mds </dev/zero",
        "gnutls": "/usr/bin/gnutls-cli --benchmark-ciphers",
    },
    "big numbers": {
        "bc": "echo 'scale = 5000; a(1)' | /usr/bin/bc -l",
        "gp": "echo 'default(realprecision, 2000000); Pi > 3' | /usr/bin/gp -fq -s 500M",
        "ecm": "echo '2^1061 - 1' | /usr/bin/ecm 3000000",
    },
    "codecs": {
        "x264": f"{PATTERN} -c:v libx264 -f null -",
        "x265": f"{PATTERN} -c:v libx265 -x265-params pools=none -f null -",
        "vp9": f"{PATTERN} -c:v libvpx-vp9 -cpu-used 5 -f null -",
        "h264 decoding": f"{FFMPEG} -stream_loop 200 -i film.mp4 -f null -",
        "dav1d": f"{FFMPEG} -stream_loop 400 -c:v libdav1d -i film.ivf -f null -",
        "cjpeg": "/usr/bin/tjbench picture.ppm 90 -benchtime 1 -warmup 0 -nowrite",
        "cwebp": "/usr/bin/cwebp -m 6 picture.ppm -o -",
        "flac": "/usr/bin/flac -8ep -c sound.wav",
        "lame": "/usr/bin/lame sound.wav -",
        "opusenc": "/usr/bin/opusenc sound.wav -",
    },
    "BLAS": {
        "numpy gemm": f"/usr/bin/python3 -c '{NUMPY.format('(a @ a).sum()', 200)}'",
        "numpy svd": f"/usr/bin/python3 -c '{NUMPY.format('n.linalg.svd(a)[1]', 20)}'",
    },
    "databases": {
        "sqlite3": "/usr/bin/sqlite3 :memory: <query.sql",
        "db_bench": "/usr/bin/db_bench --db=rocks --benchmarks=fillrandom,readrandom --num=300000",
    },
    "compilers": {
        "gcc": COMPILE,
        "clang": f"/usr/bin/clang -D_GNU_SOURCE -O2 -c -I{ROOT} {ROOT}/user/unwind/*state.c",
        "rustc": f"rustc -O --emit=obj {ROOT}/tests/workloads/iterators.rs",
    },
    "text": {
        "jq": "/usr/bin/jq -n '[range(3000000) | tostring] | sort | length'",
        "gawk": "/usr/bin/gawk '{ for (i = 1; i <= NF; i++) n[$i]++ }' text",
        "sort": "/usr/bin/sort --parallel=1 text",
    },
    "Go": {
        "age": "/usr/bin/age -R age.pub </dev/zero",
        "esbuild": "/usr/bin/esbuild --minify script.js",
    },
    "Rust": {
        "ripgrep": r"/usr/bin/rg -c '(\w{5}\s+){4}\w*q\b' text text text text",
        "b3sum": "/usr/bin/b3sum --num-threads 1 </dev/zero",
    },
    "OCaml": {"ocamlopt": "/usr/bin/ocamlopt -c -w -a formats.ml"},
    "Haskell": {
        "pandoc": "/usr/bin/pandoc notes.md",
        "shellcheck": f"/usr/bin/shellcheck {ROOT}/scripts/*.sh {ROOT}/scripts/*/*.sh",
    },
}

# The kinds whose stacks are not whole, and why.
OUT_OF_REACH = {"Haskell": "GHC keeps its frames on a stack of its own, in its heap"}

ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1"}


def write_text(folder, generator):
    letters = "etaoinshrdlcumwfgypbvkq"
    words = ["".join(generator.choices(letters, k=generator.randint(2, 9))) for _ in range(WORDS)]
    chosen = generator.choices(words, [1 / (n + 1) for n in range(WORDS)], k=TEXT_BYTES // 6)
    lines = [" ".join(chosen[n : n + 10]) + "\n" for n in range(0, len(chosen), 10)]
    (folder / "text").write_text("".join(lines))
    (folder / "notes.md").write_text("".join(f"- *{line[:-1]}*\n\n" for line in lines[:20000]))


def write_media(folder, generator):
    noise = generator.randbytes(3 * PICTURE_SIDE + 97)
    rows = (noise[row % 97 :][: 3 * PICTURE_SIDE] for row in range(PICTURE_SIDE))
    heading = f"P6 {PICTURE_SIDE} {PICTURE_SIDE} 255\n".encode()
    (folder / "picture.ppm").write_bytes(heading + b"".join(rows))

    rate = 48000
    second = [int(9000 * math.sin(n * n / 9e4) + generator.gauss(0, 300)) for n in range(rate)]
    with wave.open(str(folder / "sound.wav"), "wb") as sound:
        sound.setparams((1, 2, rate, 0, "NONE", ""))
        sound.writeframes(struct.pack(f"<{rate}h", *second) * SOUND_SECONDS)


def write_sources(folder):
    (folder / "query.sql").write_text(QUERY)
    (folder / "script.js").write_text(
        "".join(
            f"function f{n}(a, b) {{ return a ? f{n // 2}(b, {n}) : [b]; }}\n"
            for n in range(300000)
        )
    )


def make_inputs(folder):
    generator = random.Random(1)
    write_text(folder, generator)
    write_media(folder, generator)
    write_sources(folder)
    film = f"{FFMPEG} -f lavfi -i testsrc2=size=640x360:duration=2"
    script = f"""zstd text
        {film} film.mp4
        {film} -c:v libaom-av1 -usage realtime -cpu-used 8 film.ivf
        mkdir -m 700 gnupg
        cp /usr/lib/ocaml/camlinternalFormat.ml formats.ml
        age-keygen | age-keygen -y >age.pub"""
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)
