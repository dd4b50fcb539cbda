use crate::programs::{example, stdout_of};

#[track_caller]
fn assert_works(arguments: &[&str]) {
    let printed = stdout_of(example("tubes").args(arguments));
    let mut lines = Vec::from_iter(printed.lines());
    lines.sort_unstable();
    assert_eq!(lines, ["1 squared is 1", "2 squared is 4", "4 squared is 16", "buried: three"]);
}

#[test]
fn in_memory() {
    assert_works(&[]);
}

#[cfg(feature = "sqlite")]
#[test]
fn on_a_database() {
    let database = crate::databases::Scratch::new(crate::databases::Kind::Sqlite);
    assert_works(&[&database.url]);
}

#[cfg(feature = "beanstalkd")]
#[test]
fn on_beanstalkd() {
    let server = crate::beanstalkd::Server::start();
    assert_works(&[&server.url()]);
}
