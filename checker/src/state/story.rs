//! What an engine that keeps a graph adds to a failed execution's trace.

pub(crate) struct Story {
    /// The steps of the trace, as they are to be shown.
    pub(crate) order: Vec<usize>,
    /// Steps that read, each with the step that it read from, or none for the initial value.
    pub(crate) sources: Vec<(usize, Option<usize>)>,
    /// Why nothing forbids the execution.
    pub(crate) reasons: Vec<String>,
    /// For Graphviz, unless the graph is empty.
    pub(crate) drawing: Option<String>,
}

impl Story {
    /// Where `step` read from, by the numbers that the steps are shown with.
    pub(super) fn source(&self, step: usize) -> Option<String> {
        let &(_, source) = self.sources.iter().find(|&&(read, _)| read == step)?;
        let shown = source.and_then(|source| self.order.iter().position(|&other| other == source));
        Some(shown.map_or("initial".into(), |index| format!("from #{}", index + 1)))
    }
}
