<?php
// SPDX-License-Identifier: BSD-2-Clause
// scenes.php [N]: calls stop() in many ways, and prints PHP's own backtrace of each as JSON.
// With N it runs only that scene, and stop() then waits for input. Otherwise stop() spins.

namespace App;

function report()
{
    $calls = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS);
    foreach ($calls as $i => $call) {
        $caller = $calls[$i + 1] ?? ['function' => '{main}'];
        $class = isset($caller['class']) ? strtok($caller['class'], "\0") . '::' : '';
        $place = [$call['file'] ?? '[internal function]', $call['line'] ?? 0];
        $stack[] = [$class . $caller['function'], ...$place];
    }
    echo json_encode(array_reverse($stack)), "\n";
}

function spin()
{
    for ($until = hrtime(true) + 40e6; hrtime(true) < $until;)
        for ($i = 0, $value = 1; $i < 5000; $i++)
            $value = ($value * 31 + $i) % 1009;
}

function stop()
{
    report() ?? (isset($GLOBALS['argv'][1]) ? fgets(STDIN) : spin());
}

trait Priced
{
    function price() { stop(); }
}

class Cart
{
    use Priced;

    function total() { return self::add(); }
    static function add() { (new Basket)->price(); }
    function __call($name, $arguments) { stop(); }
    function __get($name) { stop(); }
    function later() { return fn() => stop(); }
}

class Basket extends Cart {}

class Leaving
{
    function __destruct() { stop(); }
}

function leaves() { yield stop(); }
function branches(int $depth) { yield from $depth ? branches($depth - 1) : leaves(); }
function größe() { stop(); }

function descend(int $depth)
{
    return $depth ? descend($depth - 1) : stop();
}

function in_xml_handler()
{
    $parser = xml_parser_create();
    xml_set_element_handler($parser, fn() => stop(), null);
    xml_parse($parser, '<a/>', true);
}

function in_fiber()
{
    $fiber = new \Fiber(function () {
        \Fiber::suspend();
        array_map(fn() => stop(), [1]);
    });
    $fiber->start();
    $fiber->resume();
}

function after_a_throw()
{
    try {
        throw new \Exception;
    } catch (\Exception) {
        stop();
    }
}

$scenes = [
    fn() => (new Cart)->total(),
    fn() => (new Cart)->missing(),
    fn() => (new Cart)->missing,
    fn() => (new Cart)->later()(),
    fn() => (new class { function run() { stop(); } })->run(),
    fn() => !new Leaving,
    fn() => array_map(fn() => array_filter([1], 'App\größe'), [1]),
    fn() => leaves()->current(),
    fn() => [...branches(3)],
    fn() => eval("\n\nApp\stop();"),
    fn() => require __DIR__ . '/included.php',
    fn() => descend(200),
    'App\in_xml_handler',
    'App\in_fiber',
    'App\after_a_throw',
];
foreach (isset($argv[1]) ? array_slice($scenes, $argv[1], 1) : $scenes as $scene)
    $scene();
