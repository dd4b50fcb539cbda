//! A small application and its tests. They run in parallel, and each has a queue of its own.
//!
//! ```text
//! cargo test --example app_tests
//! ```

use std::{sync::Arc, time::Duration};

use afterward::{JobContext, Queue};

const WEEK: Duration = Duration::from_hours(7 * 24);

/// Sends a subject to an address.
type Mailer = Arc<dyn Fn(&str, &str) -> anyhow::Result<()> + Send + Sync>;

#[afterward::func(retries = 1, backoff = "1m")]
async fn send_mail(ctx: JobContext, to: String, subject: String) -> anyhow::Result<()> {
    ctx.state::<Mailer>()?(&to, &subject)
}

/// The code under test. It names no queue.
async fn signup(email: &str) -> anyhow::Result<()> {
    SEND_MAIL.call(email.into(), "Welcome".into()).await?;
    SEND_MAIL.after(WEEK).call(email.into(), "Tips".into()).await?;
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mailer: Mailer = Arc::new(|to, subject| {
        println!("to {to}: {subject}");
        Ok(())
    });
    let queue = Queue::builder().state(mailer).build()?;
    queue.install()?;
    signup("ada@example.com").await?;
    queue.drain(Duration::from_secs(10)).await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{Receiver, channel};

    use afterward::testing::{Fresh, fresh_from};

    use super::*;

    /// A queue whose mailer only records subjects.
    fn with_outbox() -> (Fresh, Receiver<String>) {
        let (sent, outbox) = channel();
        let mailer: Mailer = Arc::new(move |_, subject| Ok(sent.send(subject.to_owned())?));
        (fresh_from(Queue::builder().state(mailer)), outbox)
    }

    #[tokio::test]
    async fn signup_makes_two_calls() -> anyhow::Result<()> {
        let queue = fresh_from(Queue::builder().concurrency(0)); // Nothing runs.
        signup("ada@example.com").await?;

        let [welcome, tips] = &queue.pending(&SEND_MAIL)[..] else { panic!("expected two calls") };
        assert_eq!(welcome.arguments, ("ada@example.com".into(), "Welcome".into()));
        assert_eq!(welcome.due_in, Duration::ZERO);
        assert!(tips.due_in > WEEK - Duration::from_secs(60));
        Ok(())
    }

    #[tokio::test]
    async fn tips_follow_a_week_after_the_welcome() -> anyhow::Result<()> {
        let (queue, outbox) = with_outbox();
        signup("ada@example.com").await?;
        queue.idle().await;
        assert_eq!(Vec::from_iter(outbox.try_iter()), ["Welcome"]);

        queue.advance(WEEK);
        queue.idle().await;
        assert_eq!(Vec::from_iter(outbox.try_iter()), ["Tips"]);
        Ok(())
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn spawned_tasks_reach_the_tests_queue() -> anyhow::Result<()> {
        let (queue, outbox) = with_outbox();
        tokio::spawn(signup("ada@example.com")).await??;
        queue.idle().await;
        assert_eq!(Vec::from_iter(outbox.try_iter()), ["Welcome"]);
        Ok(())
    }

    #[tokio::test]
    async fn mail_that_keeps_failing_is_buried() -> anyhow::Result<()> {
        let mailer: Mailer = Arc::new(|_, _| anyhow::bail!("the mail server is down"));
        let queue = fresh_from(Queue::builder().state(mailer));
        signup("ada@example.com").await?;
        queue.idle().await;
        assert!(queue.buried(10).await?.is_empty());

        queue.advance(Duration::from_secs(120)); // Past the backoff and its jitter.
        queue.idle().await;
        assert_eq!(queue.buried(10).await?[0].errors, ["the mail server is down"; 2]);
        Ok(())
    }
}
