#[afterward::func(every = "5m")]
async fn with_a_parameter(_user: u64) {}

#[afterward::func(every = "0s")]
async fn zero() {}

#[afterward::func(every = "5m", zone = "Europe/Paris")]
async fn zone_without_cron() {}

#[afterward::func(every = "5m", cron = "@daily")]
async fn both() {}

#[afterward::func(overlap = true)]
async fn detail_without_a_schedule() {}

#[afterward::func(every = "5m", missed = "all")]
async fn unknown_rule() {}

fn main() {}
