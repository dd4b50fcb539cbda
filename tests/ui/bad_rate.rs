#[afterward::func(rate = "0/s")]
async fn no_starts() {}

#[afterward::func(rate = "10/0s")]
async fn no_period() {}

#[afterward::func(rate = "10 per second")]
async fn in_words() {}

#[afterward::func(rate = 10)]
async fn only_a_number() {}

#[afterward::func(max_running = 0)]
async fn none_at_once() {}

fn main() {}
