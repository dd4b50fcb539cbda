use crate::programs::{example, stdout_of};

#[test]
fn fetches_every_page_at_the_accounts_rate() {
    let printed = stdout_of(&mut example("api_client"));
    let (failures, mut lines): (Vec<_>, Vec<_>) =
        printed.lines().partition(|line| line.starts_with("failed"));
    // A stalled machine may bunch up two periods' requests. Without a limit, five or more fail.
    assert!(failures.len() < 5, "{printed}");

    let took = lines.pop().unwrap().split(' ').nth(1).unwrap();
    assert!(took.parse::<u32>().unwrap() >= 2400, "{printed}");
    let pages = |account, pages| (1..=pages).map(move |page| format!("page {page} of {account}"));
    assert_eq!(lines, Vec::from_iter(pages("ada", 7).chain(pages("bob", 2))));
}
