# SPDX-License-Identifier: BSD-2-Clause
# scenes.pl [N]: calls stop() in many ways, and prints what caller() says of each as JSON.
# With N it runs only that scene, and stop() then waits for input. Otherwise stop() spins.
use v5.32;
use utf8;
use Config;
use if $Config{useithreads}, "threads";
use List::Util qw(first);
use Time::HiRes qw(clock_gettime CLOCK_THREAD_CPUTIME_ID);

binmode STDOUT, ":utf8";

sub report {
    my @stack;
    for (my $i = 0; my (undef, $file, $line) = caller $i; $i++) {
        unshift @stack, sprintf '["%s", "%s", %d]', (caller $i + 1)[3] // "(main)", $file, $line;
    }
    local $| = 1;
    say "[", join(", ", @stack), "]";
}

sub spin {
    my ($value, $until) = (1, clock_gettime(CLOCK_THREAD_CPUTIME_ID) + 0.04);
    while (clock_gettime(CLOCK_THREAD_CPUTIME_ID) < $until) {
        $value = ($value * 31 + $_) % 1009 for 1 .. 1000;
    }
}

sub stop {
    report(); @ARGV ? sysread(STDIN, my $byte, 1) : spin();
}

package Shop::Cart {
    use overload "+" => sub { main::stop() };

    sub total     { shift->add }
    sub add       { main::stop() }
    sub AUTOLOAD  { main::stop() }
    sub DESTROY   { main::stop() if $_[0]{leaving} }
    sub TIESCALAR { bless {} }
    sub FETCH     { main::stop() }
}

sub größe    { stop() }
sub μέγεθος { größe() }
sub descend  { $_[0] ? descend($_[0] - 1) : stop() }

# Perl keeps no note of a statement that is alone in its block.
sub in_branch {
    if ($_[0] == 1) {
        die;
    }
    elsif ($_[0] == 2) {
        stop();
    }
    else {
        die;
    }
    return;
}

# Each eval in a callback calls the interpreter's loop once more.
sub in_callback {
    first { eval { 1 }; first { eval { stop() } } 1 } 1;
}

my sub lexical { stop() }

my @scenes = (
    sub { bless({}, "Shop::Cart")->total },
    sub { bless({}, "Shop::Cart")->missing },
    sub { bless({}, "Shop::Cart") + 1 },
    sub { bless({ leaving => 1 }, "Shop::Cart"); return },
    sub { tie my $tied, "Shop::Cart"; my $value = $tied },
    sub { μέγεθος() },
    sub { descend(200) },
    sub { in_branch(2) },
    sub { in_callback() },
    sub { lexical() },
    sub { eval { eval "\n\nstop()" } },
    sub { eval "BEGIN { stop() }" },
    sub { my @sorted = sort { stop(); 1 } 1, 2 },
    sub { "a" =~ /a(?{ stop() })/ },
    sub { "a" =~ s/a/stop()/er },
    sub { local $SIG{USR1} = sub { stop() }; kill USR1 => $$; return },
    $Config{useithreads} ? sub { threads->create(sub { stop() })->join } : (),
);
$_->() for @ARGV ? $scenes[$ARGV[0]] // () : @scenes;
