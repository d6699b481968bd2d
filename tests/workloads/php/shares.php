<?php
// SPDX-License-Identifier: BSD-2-Clause
// shares.php SECONDS: spends 50%, 30% and 20% of that CPU time in three functions.
// It prints whether the JIT is on.

function cpu_time(): float
{
    $used = getrusage();
    return $used['ru_utime.tv_sec'] + $used['ru_stime.tv_sec']
        + ($used['ru_utime.tv_usec'] + $used['ru_stime.tv_usec']) / 1e6;
}

function mix(int $value, int $number): int
{
    return ($value * 31 + $number) % 1009;
}

function burn(float $seconds): int
{
    for ($value = 1, $until = cpu_time() + $seconds; cpu_time() < $until;)
        for ($number = 0; $number < 20000; $number++)
            $value = mix($value, $number);
    return $value;
}

function half(float $unit) { burn(5 * $unit); }
function three_tenths(float $unit) { burn(3 * $unit); }
function one_fifth(float $unit) { burn(2 * $unit); }

half($argv[1] / 10);
three_tenths($argv[1] / 10);
one_fifth($argv[1] / 10);
echo json_encode(function_exists('opcache_get_status') && (opcache_get_status()['jit']['on'] ?? 0));
