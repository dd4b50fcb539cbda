//! HTTP invocation beside a handler that only reads the JSON and answers.

use std::time::{Duration, Instant};

use afterward::{
    Queue,
    http::{Access, Invoker, PATH},
};
use anyhow::Result;
use axum::{Json, Router, routing::post};
use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::{
    NOOP,
    client::{Server, TOKEN},
    figures::{median, per_second},
    store::{Store, close},
    table::Column,
};

const CLIENTS: usize = 64;
const TURN: Duration = Duration::from_millis(500);
const ROUNDS: usize = 3;

pub async fn measure(store: &Store) -> Result<Column> {
    let queue = store.new_queue(Queue::builder()).await?;
    let invoker = || anyhow::Ok(Invoker::new(&queue, Access::token(TOKEN)?));
    let bare = Router::new().route(PATH, post(async |_: Json<Value>| Json(json!({ "id": 1 }))));
    let routers = [bare, invoker()?.enqueue(&NOOP).router(), invoker()?.run(&NOOP).router()];
    let mut rates = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        for (router, rates) in routers.iter().zip(&mut rates) {
            rates.push(rate(router.clone()).await?);
        }
    }
    close(queue).await?;
    let names = ["A bare axum handler", "Enqueue", "Run"].map(str::to_owned);
    Ok(names.into_iter().zip(rates.map(median).map(per_second)).collect())
}

async fn rate(router: Router) -> Result<f64> {
    let server = Server::start(router).await?;
    let clients = try_join_all((0..CLIENTS).map(|_| server.connect())).await?;
    let began = Instant::now();
    let tasks = clients.into_iter().map(|mut client| {
        tokio::spawn(async move {
            let mut count = 0;
            while began.elapsed() < TURN {
                client.ask(PATH, r#"{"function":"noop","arguments":{"_n":1}}"#).await?;
                count += 1;
            }
            anyhow::Ok(count)
        })
    });
    let count: u64 = try_join_all(tasks).await?.into_iter().sum::<Result<_>>()?;
    Ok(count as f64 / began.elapsed().as_secs_f64())
}
