<?php
// SPDX-License-Identifier: BSD-2-Clause
// A web application. /page compiles and renders templates, /shares runs shares.php, and /hang
// writes its backtrace to the file "told" and then sleeps.

require '/usr/share/php/Twig/autoload.php';

function stop()
{
    $report = function () {
        $calls = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS);
        foreach ($calls as $i => $call) {
            $caller = $calls[$i + 1] ?? ['function' => '{main}'];
            $class = isset($caller['class']) ? $caller['class'] . '::' : '';
            $place = [$call['file'] ?? '[internal function]', $call['line'] ?? 0];
            $stack[] = [$class . $caller['function'], ...$place];
        }
        file_put_contents($_GET['folder'] . '/told', json_encode(array_reverse($stack)) . "\n");
    };
    $report() ?? sleep(3600);
}

$row = '{% for item in items|sort %}<td>{{ item|title|e }} {{ loop.index * 3 }}</td>{% endfor %}';
$twig = new Twig\Environment(new Twig\Loader\ArrayLoader([
    'base' => '<h1>{% block title %}{% endblock %}</h1>{% block body %}{% endblock %}',
    'page' => '{% extends "base" %}{% block body %}' . str_repeat($row, 8) . '{% endblock %}',
    'hang' => '{% for item in items %}{{ stop() }}{% endfor %}',
]));
$twig->addFunction(new Twig\TwigFunction('stop', 'stop'));

$route = basename(parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH));
if ($route == 'shares') {
    $argv = [1 => 0.1];
    require __DIR__ . '/shares.php';
} else {
    echo $twig->render($route, ['items' => array_map(fn($n) => "item <$n>", range(1, 40))]);
}
