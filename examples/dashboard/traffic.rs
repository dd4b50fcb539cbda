//! The shop's customers, who come in waves.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::shop::{ASK_FOR_REVIEW, CHARGE_CARD, DELIVER_WEBHOOK, EXPORT_ORDERS, RESIZE_IMAGE};

/// So that there is something to look at from the first second.
pub async fn seed() -> anyhow::Result<()> {
    EXPORT_ORDERS.unique("this year").metadata("requested_by", "finance").call(120_000).await?;
    for order in 1..=3 {
        notify("legacy", order).await?;
    }
    upload_photos().await
}

/// Goes on until a call fails.
pub async fn run() -> anyhow::Result<()> {
    let began = Instant::now();
    for order in 10_000.. {
        place(order).await?;
        if fastrand::f32() < 0.01 {
            upload_photos().await?;
        }
        let time = began.elapsed().as_secs_f64();
        let per_second = 7.0 + 4.0 * (time / 13.0).sin() + 2.0 * (time / 4.7).sin();
        tokio::time::sleep(Duration::from_secs_f64(2.0 * fastrand::f64() / per_second)).await;
    }
    Ok(())
}

async fn place(order: u64) -> anyhow::Result<()> {
    let charge = CHARGE_CARD.unique(format!("order:{order}"));
    let request = format!("req_{:08x}", fastrand::u32(..));
    charge.metadata("request_id", request).call(order, fastrand::u32(500..20_000)).await?;
    notify(if order.is_multiple_of(150) { "legacy" } else { "erp" }, order).await?;
    if order.is_multiple_of(10) {
        ASK_FOR_REVIEW.after(Duration::from_secs(fastrand::u64(60..600))).call(order).await?;
    }
    Ok(())
}

async fn notify(host: &str, order: u64) -> anyhow::Result<()> {
    let event = json!({ "type": "order.placed", "order": order });
    let deliver = DELIVER_WEBHOOK.serial(format!("order:{order}"));
    deliver.call(format!("https://{host}.example/hooks"), event).await?;
    Ok(())
}

async fn upload_photos() -> anyhow::Result<()> {
    let product = fastrand::u32(100..999);
    let photo = |number| (format!("products/{product}/{number}.jpg"), vec![320, 640, 1280]);
    let photos: Vec<_> = (0..fastrand::u32(15..50)).map(photo).collect();
    RESIZE_IMAGE.expires_after(Duration::from_secs(120)).call_many(photos).await?;
    Ok(())
}
