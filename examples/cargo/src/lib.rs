//! A library whose tests hold it to memory budgets, under plain `cargo test`.

pub fn squares(count: u64) -> Vec<u64> {
    (0..count).map(|n| n * n).collect()
}

pub fn squares_one_by_one(count: u64) -> Vec<u64> {
    let mut all = Vec::new();
    for n in 0..count {
        all.push(n * n); // line: grows
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allocates_once() {
        heapprof::assert_budget("squares", "allocations <= 1, peak <= 800", || squares(100));
        heapprof::assert_budget("dropped", "leaked <= 0", || drop(squares(100)));
    }

    #[test]
    #[ignore = "it shows a failure"]
    fn one_by_one_allocates_once() {
        heapprof::assert_budget("squares", "allocations <= 1", || squares_one_by_one(100));
    }
}
