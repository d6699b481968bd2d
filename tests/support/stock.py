"""Work for Debian's own programs. SQLITE and PYTHON go on until they are killed."""

from support.harness import WORKLOADS

QUERY = """
CREATE TABLE t(a, b);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50000)
INSERT INTO t SELECT i, hex(i * 2654435761 % 1000003) FROM n;
CREATE INDEX by_b ON t(b);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)
SELECT sum((SELECT count(*) FROM t WHERE b > hex(i) AND printf('%d', a) LIKE '%7%')) FROM n;
"""

SCRIPT = """
import json, re, zlib
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
while True:
    text = json.dumps([{str(i): fib(i % 12)} for i in range(500)])
    sorted(re.findall(r"\\d+", text), key=lambda word: -int(word))
    json.loads(zlib.decompress(zlib.compress(text.encode())))
"""

SQLITE = ["/usr/bin/sqlite3", ":memory:", QUERY]
PYTHON = ["/usr/bin/python3", "-I", "-c", SCRIPT]
COMPILE = f"gcc -D_GNU_SOURCE -O2 -c '{WORKLOADS}/shapes.c' -o shapes.o"
