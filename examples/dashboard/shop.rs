//! The shop's functions. They only sleep, and fail now and then.

use std::{ops::Range, time::Duration};

use afterward::{JobContext, Status};
use anyhow::{bail, ensure};
use serde_json::{Value, json};

#[afterward::func(tube = "payments", priority = 10, retries = 3, backoff = "2s")]
pub async fn charge_card(order: u64, cents: u32) -> anyhow::Result<Value> {
    work(200..700).await;
    ensure!(!order.is_multiple_of(97), "the card was declined: insufficient funds");
    ensure!(fastrand::f32() > 0.12, "the payment gateway answered 502 Bad Gateway");
    SEND_RECEIPT.call(order, format!("customer{}@example.com", order % 900)).await?;
    Ok(json!({ "charge": format!("ch_{:08x}", fastrand::u32(..)), "cents": cents }))
}

#[afterward::func(tube = "mail", retries = 4, backoff = "3s")]
pub async fn send_receipt(order: u64, to: String) -> anyhow::Result<String> {
    work(100..400).await;
    ensure!(fastrand::f32() > 0.04, "421 too many connections, while sending to {to}");
    Ok(format!("receipt-{order}@shop.example"))
}

#[afterward::func(tube = "mail")]
pub async fn ask_for_review(order: u64) -> anyhow::Result<String> {
    work(100..400).await;
    Ok(format!("review-{order}@shop.example"))
}

#[afterward::func(tube = "webhooks", retries = 2, backoff = "1s")]
pub async fn deliver_webhook(ctx: JobContext, url: String, event: Value) -> anyhow::Result<u16> {
    ctx.job().post("requests", json!({ "attempt": ctx.attempt(), "body": event })).await?;
    work(150..600).await;
    ensure!(!url.contains("legacy"), "POST {url}: connection refused");
    ensure!(fastrand::f32() > 0.08, "POST {url}: 503 Service Unavailable");
    Ok(204)
}

#[afterward::func(tube = "media", concurrency = 6)]
pub async fn resize_image(path: String, widths: Vec<u32>) -> anyhow::Result<Vec<String>> {
    work(400..1200).await;
    Ok(widths.iter().map(|width| format!("{width}/{path}")).collect())
}

#[afterward::func]
pub async fn sync_stock(warehouse: String) -> anyhow::Result<Value> {
    work(1000..3000).await;
    Ok(json!({ "warehouse": warehouse, "changed": fastrand::u32(..200) }))
}

#[afterward::func(tube = "reports", retries = 0)]
pub async fn export_orders(ctx: JobContext, rows: u32) -> anyhow::Result<Value> {
    let job = ctx.job();
    for done in (500..=rows).step_by(500) {
        tokio::select! {
            () = work(600..1200) => {}
            _ = ctx.cancelled() => bail!("stopped before row {done}"),
            () = ctx.draining() => return Ok(json!({ "rows": done - 500, "is_partial": true })),
        }
        // The dashboard draws a bar when it finds a `total`.
        let status = Status::new("Writing orders").progress(done.into(), "rows");
        job.set_status(status.data(json!({ "total": rows }))).await?;
        job.post("log", format!("Wrote rows {} to {done}", done - 499)).await?;
        if fastrand::f32() < 0.15 {
            job.post("warnings", format!("Row {} has no postcode", done - 7)).await?;
        }
    }
    Ok(json!({ "rows": rows, "file": format!("exports/{}.csv", ctx.id().number()) }))
}

async fn work(milliseconds: Range<u64>) {
    tokio::time::sleep(Duration::from_millis(fastrand::u64(milliseconds))).await;
}
