#[afterward::func(priority = 1, retry = 3)]
async fn welcome() {}

fn main() {}
