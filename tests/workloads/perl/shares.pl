# SPDX-License-Identifier: BSD-2-Clause
# shares.pl SECONDS: spends 50%, 30% and 20% of that CPU time in three subs.
# It prints whether a JIT is on.
use strict;
use warnings;
use Time::HiRes qw(clock_gettime CLOCK_THREAD_CPUTIME_ID);

sub mix { return ($_[0] * 31 + $_[1]) % 1009 }

sub burn {
    my ($value, $until) = (1, clock_gettime(CLOCK_THREAD_CPUTIME_ID) + shift);
    while (clock_gettime(CLOCK_THREAD_CPUTIME_ID) < $until) {
        $value = mix($value, $_) for 1 .. 2000;
    }
}

sub half         { burn(5 * shift) }
sub three_tenths { burn(3 * shift) }
sub one_fifth    { burn(2 * shift) }

half($ARGV[0] / 10);
three_tenths($ARGV[0] / 10);
one_fifth($ARGV[0] / 10);
print "false\n";
