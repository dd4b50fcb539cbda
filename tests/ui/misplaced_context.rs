#[afterward::func]
async fn welcome(_user: u64, _ctx: afterward::JobContext) {}

fn main() {}
