//! The `deadLetters` reader. Each page is one loan from the repository: see [`Borrow`].

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::{Context, Error, Limit, Page, Reader, Result, Sources};
use crate::{
    api::DeadLetterReader,
    expr::Variables,
    plan::parameter_sets,
    protocol::{Borrow, DeadLetter, Reply, Report, persist},
    record::{Chunk, Schema},
};

/// The first loan tells the columns, so it is taken before any page is asked for.
const FIRST_LOAN: Limit = Limit { rows: 100, bytes: 256 << 10 };

#[derive(Default, Serialize, Deserialize)]
struct Position {
    /// How many letters have been read.
    letters: u64,
    /// For the writers of a successor that finds no letter left.
    schema: Arc<Schema>,
}

struct Replay {
    context: Arc<Context>,
    instances: Vec<Variables>,
    without_redacted: bool,
    position: Position,
    first_loan: Option<Vec<DeadLetter>>,
}

pub async fn open_reader(
    context: &Arc<Context>,
    spec: &DeadLetterReader,
    position: Option<Json>,
) -> Result<Box<dyn Reader>> {
    let changed = |_| Error::fatal("the step had another kind of reader when it last committed; put that back");
    let mut replay = Replay {
        context: context.clone(),
        instances: parameter_sets(&spec.parameters, &context.assignment.variables).map_err(Error::fatal)?,
        without_redacted: spec.without_redacted,
        position: position.map(serde_json::from_value).transpose().map_err(changed)?.unwrap_or_default(),
        first_loan: None,
    };
    let size = context.assignment.step.chunk().and_then(|chunk| chunk.size);
    let letters = replay.borrow(size.map_or(FIRST_LOAN, |size| Limit { rows: size as usize, ..FIRST_LOAN })).await?;
    if let Some(letter) = letters.first() {
        replay.position.schema = Arc::new(replay.schema_of(letter)?);
    }
    replay.first_loan = Some(letters);
    Ok(Box::new(replay))
}

impl Replay {
    async fn borrow(&self, Limit { rows, bytes }: Limit) -> Result<Vec<DeadLetter>> {
        let request = Borrow { after: self.position.letters, rows, bytes, instances: self.instances.clone() };
        let Context { control, assignment, .. } = &*self.context;
        match persist(|| control.report(assignment.attempt, Report::Borrow(request.clone()))).await? {
            Reply::Letters(letters) => Ok(letters),
            _ => Err(Error::fatal("the operator lends this step no dead letters")),
        }
    }

    fn schema_of(&self, letter: &DeadLetter) -> Result<Schema> {
        if let Some(column) = letter.columns.iter().find(|column| column.redacted && !self.without_redacted) {
            return Err(Error::fatal(format!(
                "the dead letter of {} has no value for {:?}, which was redacted. Set `withoutRedacted: true` to \
                 replay it without that column",
                letter.position, column.name
            )));
        }
        let kept = letter.columns.iter().filter(|column| !column.redacted);
        let schema: Schema = kept.map(|column| (column.name.as_str(), column.kind)).collect();
        match schema.columns.is_empty() {
            true => Err(Error::fatal("every column of the dead letters was redacted, so there is nothing to replay")),
            false => Ok(schema),
        }
    }
}

#[async_trait]
impl Reader for Replay {
    fn schema(&self) -> Arc<Schema> {
        self.position.schema.clone()
    }

    async fn read(&mut self, limit: Limit) -> Result<Page> {
        let letters = match self.first_loan.take() {
            Some(letters) => letters,
            None => self.borrow(limit).await?,
        };
        if let Some(letter) = letters.first()
            && self.schema_of(letter)? != *self.position.schema
        {
            return Err(Error::fatal(format!(
                "the dead letter of {} has other columns than those before it. A restart goes on with it",
                letter.position
            )));
        }
        self.position.letters += letters.len() as u64;
        let (mut rows, mut sources) = (Chunk::with_capacity(self.schema(), letters.len()), Vec::new());
        for (origin, DeadLetter { columns, item, position, .. }) in (0..).zip(letters) {
            rows.push(origin, columns.iter().zip(item).filter(|(column, _)| !column.redacted).map(|(_, value)| value));
            sources.push(position);
        }
        Ok(Page {
            last: rows.is_empty(),
            rows,
            sources: Sources::Described(Box::new(move |origin| sources[origin as usize].clone())),
            malformed: Vec::new(),
            position: Some(json!(self.position)),
        })
    }
}
