use crate::programs::{example, stdout_of};

#[test]
fn parties_play_in_order_and_pass_one_that_has_no_server() {
    let printed = stdout_of(&mut example("matchmaking"));
    let expected = [
        "red is number 1 in line",
        "blue is number 2 in line",
        "green is number 3 in line",
        "gold goes to the front",
        "gold plays on harbour",
        "blue plays on harbour",
        "still waiting: 2",
        "red is sent home",
        "green is sent home",
    ];
    assert_eq!(Vec::from_iter(printed.lines()), expected);
}
