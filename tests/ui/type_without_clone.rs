#[derive(serde::Serialize, serde::Deserialize)]
struct User;

#[afterward::func]
async fn welcome(_id: u64, _user: User) {}

fn main() {}
