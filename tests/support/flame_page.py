"""The flame graph as its reader sees it, and the tree that it should show, worked out afresh."""

import contextlib
import json
import random
import subprocess
from collections import Counter
from typing import NamedTuple

from support.browser import Tab
from support.harness import PATIENCE, STACKTAP

ROW_HEIGHT = 20

FIGURES = "[...e.querySelectorAll('.figure')].map(f => [...f.children].map(c => c.textContent))"
PLACES = "[...e.querySelectorAll('.place')].map(place => place.textContent)"


def write_page(path, *arguments):
    command = [STACKTAP, "report", "-o", path, *arguments]
    outcome = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert outcome.returncode == 0, outcome.stderr
    return path


def number(text):
    return float(text.replace(",", "").replace("\N{MINUS SIGN}", "-").rstrip("%"))


def is_share(text, part, whole):
    """Whether the text is that percentage, rounded to a tenth or finer."""
    return abs(number(text) - 100 * part / whole) <= 0.0501


def many_stacks(count, depth, functions=5000):
    """Distinct stacks with their counts. As in real profiles, they fan out toward the leaves."""
    rng, names, stacks = random.Random(count), [f"f{n}" for n in range(functions)], {}
    trunks = [("main",)]
    for _ in range(300):
        parent = rng.choice(trunks)[: rng.randint(1, depth)]
        trunks.append((*parent, *rng.choices(names, k=rng.randint(0, depth - len(parent)))))
    while len(stacks) < count:
        trunk = trunks[int(len(trunks) * rng.random() ** 3)]
        stacks[*trunk, *rng.choices(names, k=2)] = rng.randint(1, 9)
    return list(stacks.items())


def write_folded(path, stacks):
    path.write_text("".join(f"{';'.join(stack)} {count}\n" for stack, count in stacks))
    return path


class Tree:
    """Of (path, value) pairs. A box is a path, and () is the root."""

    def __init__(self, stacks):
        self.total, self.own, self.width, self.functions = (Counter() for _ in range(4))
        self.leaves = Counter()
        for path, value in stacks:
            self.own[tuple(path)] += value
            self.leaves.update(dict.fromkeys(path[-1:], value))
            self.functions.update(dict.fromkeys(path, value))
            for depth in range(len(path) + 1):
                self.total[tuple(path[:depth])] += value
                self.width[tuple(path[:depth])] += abs(value)

    def children(self, box):
        below = [other for other in self.width if other and other[:-1] == box]
        return sorted(below, key=lambda child: (-self.width[child], child))

    def left(self, box):
        if not box:
            return 0
        siblings = self.children(box[:-1])
        return self.left(box[:-1]) + sum(self.width[s] for s in siblings[: siblings.index(box)])

    def across(self, box, zoom=(), part=0.5):
        """Where a part of the box is, from 0 to 1 across the graph."""
        return (self.left(box) + part * self.width[box] - self.left(zoom)) / self.width[zoom]

    def depth_first(self, box=()):
        yield box
        for child in self.children(box):
            yield from self.depth_first(child)


class Description(NamedTuple):
    name: str
    figures: dict
    places: list

    def value(self, title):
        return number(self.figures[title][0])


class FlamePage(Tab):
    def _plot(self, graph):
        size = "[e.clientWidth, e.clientHeight, e.getBoundingClientRect().toJSON()]"
        width, height, rect = self.each(f"{graph} .scroller", size)[0]
        return rect["x"], rect["y"], width, height

    def point(self, across, row, graph="#graph"):
        x, y, width, height = self._plot(graph)
        offset = (row + 0.5) * ROW_HEIGHT
        return x + across * width, y + (height - offset if graph == "#callers" else offset)

    def _describe(self, selector):
        found = self.each(selector, f"[e.querySelector('.name').textContent, {FIGURES}, {PLACES}]")
        if not found:
            return None
        name, figures, places = found[0]
        figures = {title.removesuffix(" change"): rest for title, *rest in figures}
        return Description(name, figures, places)

    def hover(self, across, row, graph="#graph"):
        self.move(*self.point(across, row, graph))
        return self._describe("#tooltip")

    def status(self):
        return self._describe("#status")

    def colours(self, *places):
        """Of (across, row) pairs, as red, green, blue and opacity, from just above the captions."""
        self.settle()
        y = f"(row * {ROW_HEIGHT} + 2.5) * devicePixelRatio"
        pixel = f"[...e.getContext('2d').getImageData(across * e.width, {y}, 1, 1).data]"
        return self.each("#graph canvas", f"{json.dumps(places)}.map(([across, row]) => {pixel})")[
            0
        ]

    def table(self):
        """The rows in sight, as lists of the name and then each number."""
        self.settle()
        cells = "e.querySelectorAll('.name, .value, .share, .plain')"
        return self.each("#table .row", f"[...{cells}].map(cell => cell.textContent)")

    def shows(self, name, table="#table"):
        """Whether the table's first row is that function. The page may be between two loads."""
        with contextlib.suppress(AssertionError):
            return self.texts(f"{table} .row .name")[:1] == [name]

    def on_strip(self, across):
        rect = self.rect("#strip-plot")
        return rect["x"] + across * rect["width"], rect["y"] + rect["height"] / 2

    def highest_bar(self):
        """Where its middle is."""
        row = "e.getContext('2d').getImageData(0, 15.5 * devicePixelRatio, e.width, 1).data"
        painted = self.each("#strip canvas", f"[...{row}].filter((_, i) => i % 4 == 3)")[0]
        columns = [x for x, opacity in enumerate(painted) if opacity]
        return self.on_strip(columns[len(columns) // 2] / len(painted))

    def search(self, text):
        self.press("/", *text)
        return self.texts("#matched")[0]

    def check_graph(self, tree, whole, zoom=(), graph="#graph", root="all", has_self=True):
        """Points at each box that is under the zoom and wide enough, and reads its tooltip."""
        boxes = [b for b in tree.depth_first(zoom) if tree.width[b] > tree.width[zoom] / 150]
        assert boxes
        for box in boxes:
            seen = self.hover(tree.across(box, zoom), len(box), graph)
            assert seen and seen.name == (root, *box)[-1], (box, seen)
            assert seen.value("Total") == tree.total[box], box
            assert is_share(seen.figures["Total"][1], tree.total[box], whole), box
            assert seen.value("Self") == tree.own[box] if has_self else "Self" not in seen.figures

    def complaints(self):
        problems = self.events(
            "Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled"
        )
        # The browser's advice about colours(), which the page itself never does.
        return [problem for problem in problems if "willReadFrequently" not in str(problem)]

    def requests(self):
        urls = (event["request"]["url"] for event in self.events("Network.requestWillBeSent"))
        return [url for url in urls if url != "data:,"]
