use crate::programs::{example, stdout_of};

#[track_caller]
fn assert_works(arguments: &[&str]) {
    let printed = stdout_of(example("jonk").args(arguments));
    let without_ages = printed.lines().map(|line| line.split("; age ").next().unwrap());
    let expected = [
        "found MyWorker(arg): priority 1024, retries 0",
        "looked up MyWorker(flaky): priority 5, retries 0",
        "retried MyWorker(flaky): priority 5, retries 1",
        "too late to complete it",
        "jobs left: 0",
    ];
    assert_eq!(Vec::from_iter(without_ages), expected);
}

#[test]
fn in_memory() {
    assert_works(&[]);
}

#[cfg(feature = "sql")]
crate::on_each_database!(it_works_in_the_named_tables);

#[cfg(feature = "sql")]
fn it_works_in_the_named_tables(kind: crate::databases::Kind) {
    let database = crate::databases::Scratch::new(kind);
    assert_works(&[&database.url, &database.prefix]);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(database.execute("SELECT 1 FROM {prefix}jobs")).unwrap();
}
