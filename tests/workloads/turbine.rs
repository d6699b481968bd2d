//! turbine SECONDS: spins for that long by the wall clock, and at least a fixed amount.
use std::time::Instant;

#[inline(never)]
fn spin_up(mut value: u64) -> u64 {
    for _ in 0..100_000 {
        value = unsafe { std::ptr::read_volatile(&value) }.wrapping_mul(3) ^ 1;
    }
    value
}

fn main() {
    let seconds: f64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let start = Instant::now();
    let (mut value, mut rounds) = (1, 0);
    while rounds < 5_000 || start.elapsed().as_secs_f64() < seconds {
        value = spin_up(value);
        rounds += 1;
    }
    println!("{value}");
}
