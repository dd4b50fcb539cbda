#[afterward::func]
async fn welcome(user: u64, email: &str) {
    println!("{user} {email}");
}

#[afterward::func]
async fn greet(name: std::borrow::Cow<'_, str>) {
    println!("{name}");
}

fn main() {}
