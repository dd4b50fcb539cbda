//! Decides how many jobs to claim from each line, so that together they are the best that are ready.

use super::{Worker, room::Room, survey::Head};
use crate::{
    error::Error,
    store::sql::verbs::claim::{Place, Stretch},
};

/// `heads` are lines that have room.
pub(super) async fn plan<'a>(
    worker: &Worker,
    heads: &'a mut [Head],
    room: &mut Room<'_>,
) -> Result<Vec<Stretch<'a>>, Error> {
    heads.sort_unstable_by_key(|head| head.place);
    let heads = &heads[..heads.len().min(room.free)];
    // Reading less of each later line keeps the work near the size of the claim, however many lines
    // there are. A line that this holds back is further to the front in the next round.
    let stretch = |(rank, head): (usize, &'a Head)| {
        let count = (2 * room.free).div_ceil(rank + 1).min(room.for_function(head.spec));
        Stretch { line: &head.line, from: head.place, count }
    };
    let mut stretches: Vec<_> = heads.iter().enumerate().map(stretch).collect();
    if stretches.len() > 1 {
        let places = worker.database.peek(&stretches).await?;
        let depths: Vec<_> = stretches.iter().map(|stretch| stretch.count).collect();
        let counts = merge(&places, &depths, |line| {
            room.take(heads[line].spec).then(|| room.for_function(heads[line].spec) > 0)
        });
        stretches.iter_mut().zip(counts).for_each(|(stretch, count)| stretch.count = count);
        stretches.retain(|stretch| stretch.count > 0);
    }
    Ok(stretches)
}

/// Goes through the `places` of all lines in order, and counts those of each that are taken. `take`
/// gives `None` if a line has no room, and else whether it has room for one more.
fn merge(
    places: &[Vec<Place>],
    depths: &[usize],
    mut take: impl FnMut(usize) -> Option<bool>,
) -> Vec<usize> {
    let lines = places.iter().enumerate();
    let mut all: Vec<_> =
        lines.flat_map(|(line, places)| places.iter().map(move |&place| (place, line))).collect();
    all.sort_unstable();
    let mut counts = vec![0; places.len()];
    for (_, line) in all {
        let Some(has_room) = take(line) else { continue };
        counts[line] += 1;
        // The line's next job was not read, and may come before any of the others.
        if has_room && counts[line] == depths[line] {
            break;
        }
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_taken_is_the_start_of_the_true_order() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let count = random.usize(1..6);
            let mut jobs: Vec<_> = (0..random.i64(1..60))
                .map(|id| ((random.i64(0..3), id), random.usize(..count)))
                .collect();
            jobs.sort_unstable();
            let depths: Vec<_> = (0..count).map(|_| random.usize(1..12)).collect();
            let limits: Vec<_> = (0..count).map(|_| random.usize(1..20)).collect();
            let of_line = |line| jobs.iter().filter(move |job| job.1 == line).map(|job| job.0);
            let read: Vec<Vec<_>> =
                (0..count).map(|line| of_line(line).take(depths[line]).collect()).collect();

            let mut room = limits.clone();
            let counts = merge(&read, &depths, |line| {
                room[line] = room[line].checked_sub(1)?;
                Some(room[line] > 0)
            });

            let mut expected = vec![0; count];
            for &(_, line) in &jobs {
                if expected.iter().sum::<usize>() < counts.iter().sum() {
                    expected[line] = limits[line].min(expected[line] + 1);
                }
            }
            assert_eq!(counts, expected, "seed {seed}");
            assert!(counts[jobs[0].1] > 0, "seed {seed}");
        }
    }
}
