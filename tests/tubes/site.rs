//! The back ends: the suite's stores, and beanstalkd.

use std::{pin::pin, time::Duration};

use afterward::{Builder, Queue, Tube};
use tokio::time::timeout;

#[cfg(feature = "beanstalkd")]
use crate::beanstalkd::Server;
use crate::{
    stores::{Setting, Store},
    support::MOMENT,
};

/// Like `suite!`, but the tests after `everywhere` also run on beanstalkd.
macro_rules! backends {
    (
        everywhere: [$($test:ident),* $(,)?]
        $(, on_queues: [$($queue_test:ident),* $(,)?])? $(,)?
    ) => {
        use crate::stores::suite;

        suite!(everywhere: [$($test,)* $($($queue_test,)*)?]);

        #[cfg(feature = "beanstalkd")]
        mod beanstalkd {
            use crate::{site::Site, stores::*};
            $(
                #[test]
                fn $test() {
                    let test = |_: Store| super::$test(Site::beanstalkd());
                    run(Backend::Memory, Threads::Multi, test);
                }
            )*
        }
    };
}
pub(crate) use backends;

/// One set of tubes, empty at first.
pub enum Site {
    Queue(Queue, Store),
    #[cfg(feature = "beanstalkd")]
    Beanstalkd(Server),
}

impl Setting for Site {
    async fn on(store: Store) -> Self {
        Self::Queue(store.queue(Queue::builder()).await, store)
    }
}

impl Site {
    #[cfg(feature = "beanstalkd")]
    pub fn beanstalkd() -> Self {
        Self::Beanstalkd(Server::start())
    }

    pub async fn tube(&self) -> Tube {
        match self {
            Self::Queue(queue, _) => queue.tube(),
            #[cfg(feature = "beanstalkd")]
            Self::Beanstalkd(server) => Tube::connect(server.url()).await.unwrap(),
        }
    }

    pub async fn tubes<const N: usize>(&self) -> [Tube; N] {
        let tubes = futures::future::join_all((0..N).map(|_| self.tube())).await;
        tubes.try_into().unwrap()
    }

    /// A `Tube` such as another process would have.
    pub async fn distant_tube(&self) -> Tube {
        match self {
            Self::Queue(queue, store) => store.beside(queue, Queue::builder()).await.tube(),
            #[cfg(feature = "beanstalkd")]
            Self::Beanstalkd(_) => self.tube().await,
        }
    }

    /// Another site of the same kind, with these settings if it is a queue.
    pub async fn another(&self, builder: Builder) -> Self {
        match self {
            Self::Queue(_, store) => Self::Queue(store.queue(builder).await, store.clone()),
            #[cfg(feature = "beanstalkd")]
            Self::Beanstalkd(_) => Self::beanstalkd(),
        }
    }

    /// Awaits something that needs a reservation of `holder` to lapse. beanstalkd 1.12 often misses
    /// that moment, and then looks again only at the holder's next command, so it gets some.
    pub async fn after_lapse<T>(&self, holder: &mut Tube, awaited: impl Future<Output = T>) -> T {
        let mut awaited = pin!(awaited);
        loop {
            let answer = timeout(MOMENT, &mut awaited).await;
            if !matches!(self, Self::Queue(..)) {
                holder.tubes().await.unwrap();
            }
            if let Ok(answer) = answer {
                return answer;
            }
        }
    }

    /// How much shorter than the truth a reported time may be.
    pub fn grain(&self) -> Duration {
        match self {
            Self::Queue(..) => Duration::from_millis(2),
            #[cfg(feature = "beanstalkd")]
            Self::Beanstalkd(_) => Duration::from_secs(1),
        }
    }

    /// A time that is meant to pass, and that the back end can tell from zero.
    pub fn moment(&self) -> Duration {
        self.grain().max(4 * MOMENT)
    }
}
