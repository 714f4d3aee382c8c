//! A function's control flow: where its branches join, and which of them end loops.

/// Blocks are numbered from 0, the entry. The number after the last stands for having returned.
pub(super) struct Graph {
    pub(super) successors: Vec<Vec<usize>>,
    /// Every block, each after those that dominate it.
    pub(super) order: Vec<usize>,
    /// Whether a jump back to the block begins another turn of a loop.
    pub(super) heads: Vec<bool>,
    ranks: Vec<Option<usize>>,
    /// The immediate post-dominator: the first block that all paths from this one reach.
    pub(super) joins: Vec<usize>,
}

/// The nodes that `start` leads to, in reverse post-order.
fn reverse_post_order(edges: &[Vec<usize>], start: usize) -> Vec<usize> {
    let (mut seen, mut order) = (vec![false; edges.len()], Vec::new());
    let mut path = vec![(start, edges[start].iter())];
    seen[start] = true;
    while let Some((node, rest)) = path.last_mut() {
        match rest.find(|&&next| !seen[next]) {
            Some(&next) => {
                seen[next] = true;
                path.push((next, edges[next].iter()));
            }
            None => {
                order.push(*node);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// Each node's position in `order`.
fn ranks(order: &[usize], nodes: usize) -> Vec<Option<usize>> {
    let mut ranks = vec![None; nodes];
    for (rank, &node) in order.iter().enumerate() {
        ranks[node] = Some(rank);
    }
    ranks
}

fn reversed(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut reversed = vec![Vec::new(); edges.len()];
    for (from, targets) in edges.iter().enumerate() {
        targets.iter().for_each(|&to| reversed[to].push(from));
    }
    reversed
}

/// Cooper, Harvey and Kennedy's iteration, backwards from the last node.
fn post_dominators(edges: &[Vec<usize>]) -> Vec<usize> {
    let exit = edges.len() - 1;
    let order = reverse_post_order(&reversed(edges), exit);
    let rank = ranks(&order, edges.len());
    let mut joins = vec![None; edges.len()];
    joins[exit] = Some(exit);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &node in &order[1..] {
            let known = edges[node]
                .iter()
                .copied()
                .filter(|&next| joins[next].is_some());
            let join = known.reduce(|mut a, mut b| {
                while a != b {
                    let deeper = if rank[a] > rank[b] { &mut a } else { &mut b };
                    *deeper = joins[*deeper].unwrap_or(exit);
                }
                a
            });
            changed |= std::mem::replace(&mut joins[node], join) != join;
        }
    }
    joins.into_iter().map(|join| join.unwrap_or(exit)).collect()
}

impl Graph {
    pub(super) fn new(mut successors: Vec<Vec<usize>>) -> Self {
        let exit = successors.len();
        successors.push(Vec::new());
        let mut order = reverse_post_order(&successors, 0);
        let rank = ranks(&order, exit + 1);
        order.retain(|&block| block != exit);
        order.extend((0..exit).filter(|&block| rank[block].is_none()));
        let goes_back = |from: usize| successors[from].iter().any(|&to| rank[to] <= rank[from]);
        let mut heads = vec![false; exit + 1];
        for (from, targets) in successors.iter().enumerate() {
            for &to in targets {
                heads[to] |= rank[from].is_some() && rank[to] <= rank[from];
            }
        }

        // A path that never returns does not keep a branch open, so it is left out. Among such
        // paths, branches still join: there, the end of a loop's turn stands for the return.
        let returns = ranks(&reverse_post_order(&reversed(&successors), exit), exit + 1);
        let mut edges = successors.clone();
        for (block, targets) in edges[..exit].iter_mut().enumerate() {
            if returns[block].is_some() {
                targets.retain(|&next| returns[next].is_some());
            } else if goes_back(block) || targets.is_empty() {
                targets.push(exit);
            }
        }
        Self {
            joins: post_dominators(&edges),
            successors,
            order,
            heads,
            ranks: rank,
        }
    }

    /// Whether this jump enters a loop.
    pub(super) fn enters(&self, from: usize, to: usize) -> bool {
        self.heads[to] && self.ranks[from] < self.ranks[to]
    }

    /// The blocks of the loop that the branch at the end of `block` can end. There are none unless
    /// it can be met again before it joins.
    pub(super) fn loop_ended_by(&self, block: usize) -> Vec<usize> {
        let mut edges = self.successors.clone();
        edges[self.joins[block]].clear();
        let ahead = ranks(&reverse_post_order(&edges, block), edges.len());
        let backwards = reversed(&edges);
        if backwards[block].iter().all(|&from| ahead[from].is_none()) {
            return Vec::new();
        }
        let mut blocks = reverse_post_order(&backwards, block);
        blocks.retain(|&behind| ahead[behind].is_some());
        blocks
    }
}
