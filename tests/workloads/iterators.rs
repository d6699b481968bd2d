// SPDX-License-Identifier: BSD-2-Clause
//! iterators SECONDS: indexes made-up text through chains of iterators, most of which are inlined.

use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::os::raw::{c_int, c_long};

const CLOCK_THREAD_CPUTIME_ID: c_int = 3;

extern "C" {
    fn clock_gettime(clock: c_int, time: *mut [c_long; 2]) -> c_int;
}

fn cpu_seconds() -> f64 {
    let mut time = [0; 2];
    unsafe { clock_gettime(CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time[0] as f64 + time[1] as f64 / 1e9
}

enum Token<'a> {
    Number(u64),
    Word(&'a str),
}

fn scramble(value: u64) -> u64 {
    (0..4).fold(value, |value, round| {
        (value ^ (value >> 29))
            .wrapping_mul(6364136223846793005)
            .wrapping_add(round)
    })
}

#[inline(never)]
fn invent(seed: u64) -> String {
    (0..2000)
        .map(|i| scramble(seed.wrapping_add(i)))
        .map(|value| match value & 64 {
            0 => format!("{} ", value % 997),
            _ => format!("w{:x} ", value % 509),
        })
        .collect()
}

#[inline(never)]
fn split(page: &str) -> Vec<Token<'_>> {
    page.split_whitespace()
        .map(|word| word.parse().map_or(Token::Word(word), Token::Number))
        .collect()
}

#[inline(never)]
fn rank<K: Ord>(counts: impl IntoIterator<Item = (K, u64)>, weigh: impl Fn(&K) -> u64) -> u64 {
    let heap: BinaryHeap<_> = counts.into_iter().map(|(key, n)| (n, key)).collect();
    let mut weights: Vec<_> = heap
        .into_sorted_vec()
        .iter()
        .rev()
        .map(|(n, key)| weigh(key).wrapping_mul(*n))
        .collect();
    weights.sort();
    weights.dedup();
    weights.windows(2).fold(0, |sum, w| sum ^ (w[1] - w[0]))
}

#[inline(never)]
fn digest(tokens: &[Token]) -> u64 {
    let mut numbers = BTreeMap::new();
    let mut words = HashMap::new();
    for token in tokens {
        match token {
            Token::Number(number) => *numbers.entry(*number).or_insert(0) += 1,
            Token::Word(word) => *words.entry(word.to_uppercase()).or_insert(0) += 1,
        }
    }
    rank(numbers, |n| scramble(*n)) ^ rank(words, |w| w.bytes().map(u64::from).sum())
}

fn main() {
    let argument = std::env::args().nth(1);
    let until = cpu_seconds() + argument.map_or(1.0, |text| text.parse().expect("seconds"));
    let mut state = 1u64;
    while cpu_seconds() < until {
        state = state.wrapping_add(digest(&split(&invent(state))));
    }
    // Reading it keeps the work from being optimised away.
    unsafe { std::ptr::read_volatile(&state) };
}
