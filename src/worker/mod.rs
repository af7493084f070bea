use crate::protocol::*;
use std::{collections::BTreeMap, sync::Arc};
pub struct HttpControl;
impl HttpControl {
    pub fn from_environment() -> anyhow::Result<Self> {
        todo!()
    }
}
#[async_trait::async_trait]
impl Control for HttpControl {
    async fn claim(&self) -> Result<Option<Assignment>, ControlError> {
        todo!()
    }
    async fn report(&self, _: u64, _: Report) -> Result<Reply, ControlError> {
        todo!()
    }
}
pub async fn run(
    _: Arc<dyn Control>,
    _: BTreeMap<String, String>,
    _: tokio_util::sync::CancellationToken,
) -> Result<(), ControlError> {
    todo!()
}
