# SPDX-License-Identifier: BSD-2-Clause
# timed.pl: for each line of input, does the same work 30 calls deep, and prints its time.
use v5.32;
use Time::HiRes qw(clock_gettime CLOCK_MONOTONIC);

sub count_words {
    my %counts;
    $counts{"word " . $_ * 7919 % 1009}++ for 1 .. 5000;
    return length join ",", map { "$_ $counts{$_}" } sort keys %counts;
}

sub descend { $_[0] ? descend($_[0] - 1) + 1 : count_words() }

$| = 1;
while (defined(my $line = <STDIN>)) {
    my $start = clock_gettime(CLOCK_MONOTONIC);
    descend(30) for 1 .. 18;
    say clock_gettime(CLOCK_MONOTONIC) - $start;
}
