#[afterward::func(tube = "outgoing mail")]
async fn welcome() {}

fn main() {}
