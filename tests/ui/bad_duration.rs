#[afterward::func(timeout = "soon")]
async fn in_words() {}

#[afterward::func(backoff = 30)]
async fn without_a_unit() {}

#[afterward::func(timeout = "0s")]
async fn zero() {}

fn main() {}
