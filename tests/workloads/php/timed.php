<?php
// SPDX-License-Identifier: BSD-2-Clause
// timed.php: for each line of input, does the same work 30 calls deep, and prints its time.

function count_words(): int
{
    for ($i = 0, $counts = []; $i < 5000; $i++) {
        $word = 'word ' . $i * 7919 % 1009;
        $counts[$word] = ($counts[$word] ?? 0) + 1;
    }
    ksort($counts);
    return strlen(json_encode($counts));
}

function descend(int $depth): int
{
    return $depth ? descend($depth - 1) + 1 : count_words();
}

while (fgets(STDIN)) {
    for ($i = 0, $start = hrtime(true); $i < 60; $i++)
        descend(30);
    echo hrtime(true) - $start, "\n";
}
