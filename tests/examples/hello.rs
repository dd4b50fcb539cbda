use crate::programs::{example, stdout_of};

#[test]
fn runs_one_call_and_hands_back_the_other() {
    let printed = stdout_of(&mut example("hello"));
    assert_eq!(printed, "Hello, now!\nSafe to stop. Calls handed back: 1\n");
}

#[test]
fn is_the_first_program_in_the_readme() {
    let readme = include_str!("../../README.md").lines();
    let block = readme.skip_while(|line| !line.starts_with("```rust")).skip(1);
    let program: Vec<_> = block.take_while(|line| *line != "```").collect();
    assert_eq!(program, Vec::from_iter(include_str!("../../examples/hello.rs").lines()));
}
