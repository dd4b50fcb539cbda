struct Report;

#[afterward::func]
fn report() -> Result<Report, String> {
    Ok(Report)
}

fn main() {}
