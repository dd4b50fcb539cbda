struct Mailer;

impl Mailer {
    #[afterward::func]
    async fn send(&self, _user: u64) {}
}

fn main() {}
