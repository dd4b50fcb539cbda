//! Sends a script's statements to a session, in as few round trips as is safe.

use std::fmt::Write;

use super::{
    driver::{Answer, Session},
    script::{PICKED, Script, Statement, Value},
    talk::Frame,
};

/// Past this, MySQL takes longer to parse the values than the saved round trips would.
const MOST_SPELLED_BYTES: usize = 32 << 10;

/// How statements may be sent on a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Manner {
    /// A pooler is in between, so nothing stays prepared.
    Unprepared,
    Prepared,
    /// MySQL runs several statements in one round trip only if their values are in their text. So
    /// this is for our own connections, on which no statement is logged.
    Spelled,
}

impl Manner {
    pub fn on_direct(is_direct: bool) -> Self {
        if is_direct { Self::Prepared } else { Self::Unprepared }
    }
}

/// Runs a script's statements in whatever transaction the session is in, or in `frame`.
pub(super) async fn perform(
    session: &mut dyn Session,
    script: &Script<'_>,
    manner: Manner,
    frame: Option<&Frame>,
) -> sqlx::Result<Answer> {
    let [begin, commit] =
        frame.map_or([None; 2], |frame| [Some(&frame.begin), Some(&frame.commit)]);
    let statements = Vec::from_iter(begin.into_iter().chain(&script.statements).chain(commit));
    let spells = manner == Manner::Spelled && gains_by_spelling(&statements);
    let (mut whole, mut picked, mut unsent) = (Answer::default(), String::new(), Vec::new());
    for (index, &statement) in statements.iter().enumerate() {
        if !picked.is_empty() || !statement.text.contains(PICKED) {
            unsent.push(statement);
        }
        if unsent.is_empty() || (spells && !statement.picks && index + 1 < statements.len()) {
            continue;
        }
        let answers = if spells {
            send_spelled(session, &unsent, &picked).await?
        } else {
            vec![send(session, statement, &picked, manner).await?]
        };
        for (statement, mut answer) in unsent.drain(..).zip(answers) {
            if statement.picks {
                let ids = answer.rows.iter().map(|row| Ok(row.int(0)?.to_string()));
                picked = ids.collect::<sqlx::Result<Vec<_>>>()?.join(",");
            }
            if !statement.is_silent {
                whole.rows.append(&mut answer.rows);
                whole.effects.append(&mut answer.effects);
            }
        }
    }
    Ok(whole)
}

async fn send(
    session: &mut dyn Session,
    statement: &Statement<'_>,
    picked: &str,
    manner: Manner,
) -> sqlx::Result<Answer> {
    if !statement.text.contains(PICKED) {
        return session.execute(statement, manner != Manner::Unprepared).await;
    }
    let text = statement.text.replace(PICKED, picked);
    session.run(&Statement { text, ..statement.clone() }).await
}

fn gains_by_spelling(statements: &[&Statement<'_>]) -> bool {
    let (mut round_trips, mut bytes) = (0, 0);
    for statement in statements {
        round_trips += if statement.is_plain || statement.is_reused { 1 } else { 2 };
        for value in &statement.values {
            bytes += match value {
                Value::Text(text) => 4 + text.as_deref().map_or(0, str::len),
                Value::Blob(blob) => 4 + blob.len(),
                _ => 4,
            };
        }
    }
    round_trips > 1 && bytes <= MOST_SPELLED_BYTES
}

/// The server stops at the first statement that fails. Gives an answer for each.
async fn send_spelled(
    session: &mut dyn Session,
    statements: &[&Statement<'_>],
    picked: &str,
) -> sqlx::Result<Vec<Answer>> {
    let texts = statements.iter().map(|statement| spell(statement).replace(PICKED, picked));
    let all = session.run(&Statement::plain(texts.collect::<Vec<_>>().join("; "))).await?;
    let (mut rows, mut effects) = (all.rows.into_iter(), all.effects.into_iter());
    let answer = |statement: &&Statement<'_>| {
        let effects: Vec<_> = effects.by_ref().take(statement.text.split(';').count()).collect();
        let rows = rows.by_ref().take(effects.iter().map(|effect| effect.rows).sum()).collect();
        Answer { rows, effects }
    };
    Ok(statements.iter().map(answer).collect())
}

/// Text goes in as hexadecimal digits, so nothing in it can be read as SQL.
fn spell(statement: &Statement<'_>) -> String {
    let mut pieces = statement.text.split('?');
    let mut text = String::from_iter(pieces.next());
    for (value, piece) in statement.values.iter().zip(pieces) {
        match value {
            Value::Int(Some(int)) => _ = write!(text, "{int}"),
            Value::Text(Some(own)) => write_hex(&mut text, own.as_bytes()),
            Value::Blob(bytes) => write_hex(&mut text, bytes),
            Value::Int(None) | Value::Text(None) => text += "NULL",
            Value::Ints(_) | Value::Texts(_) | Value::Blobs(_) => {
                unreachable!("MySQL has no arrays")
            }
        }
        text += piece;
    }
    text
}

fn write_hex(text: &mut String, bytes: &[u8]) {
    text.extend(["_binary X'", &hex::encode(bytes), "'"]);
}
