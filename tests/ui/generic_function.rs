#[afterward::func]
async fn show<T: ToString>(_value: T) {}

#[afterward::func]
async fn print(_value: impl ToString) {}

fn main() {}
