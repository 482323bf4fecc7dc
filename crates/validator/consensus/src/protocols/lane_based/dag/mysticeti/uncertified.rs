//! One validator's copy of the uncertified DAG. Every block in it has its whole history here, down
//! to the marks of the last decision.

use std::collections::{BTreeMap, BTreeSet};

use super::block::{Block, SignedBlock};
use crate::{
    core::{BlockRef, Round},
    parts::counting::Quorums,
    protocols::lane_based::committer::Decision,
};

/// Ordered blocks are kept for this many rounds, for peers that are a little behind.
const ROUNDS_KEPT: Round = 16;

pub(super) struct Dag {
    pub quorums: Quorums,
    /// By author and round, in the order of arrival. Only an equivocator has several in a round.
    blocks: Vec<BTreeMap<Round, Vec<SignedBlock>>>,
    /// The round of each author's last ordered block. No block up to it can be ordered any more.
    pub marks: Vec<Round>,
    /// The round of the last committed leaders, which is the highest mark.
    pub committed: Round,
    /// The stake of the authors in each higher round.
    stakes: BTreeMap<Round, u128>,
}

impl Dag {
    pub fn new(quorums: Quorums) -> Self {
        Self {
            blocks: vec![BTreeMap::new(); quorums.size],
            marks: vec![0; quorums.size],
            committed: 0,
            stakes: BTreeMap::new(),
            quorums,
        }
    }

    pub fn insert(&mut self, signed: SignedBlock) {
        let author = signed.block.author;
        let round = signed.block.round;
        let rivals = self.blocks[author].entry(round).or_default();
        if rivals.is_empty() && round > self.committed {
            *self.stakes.entry(round).or_default() += self.quorums.stake(author);
        }
        rivals.push(signed);
    }

    fn signed_by(&self, author: usize, round: Round) -> &[SignedBlock] {
        self.blocks[author].get(&round).map_or(&[], Vec::as_slice)
    }

    pub fn by(&self, author: usize, round: Round) -> impl Iterator<Item = &Block> {
        self.signed_by(author, round)
            .iter()
            .map(|signed| &signed.block)
    }

    pub fn has_any(&self, author: usize, round: Round) -> bool {
        self.blocks[author].contains_key(&round)
    }

    pub fn get(&self, author: usize, block: BlockRef) -> Option<&Block> {
        self.by(author, block.round).find(|it| it.id() == block.id)
    }

    /// Like [`Self::get`], for a request, which names no author.
    pub fn find(&self, block: BlockRef) -> Option<&SignedBlock> {
        let mut in_round =
            (0..self.quorums.size).flat_map(|author| self.signed_by(author, block.round));
        in_round.find(|signed| signed.block.id() == block.id)
    }

    /// Whether a block is here, or is too old to matter.
    pub fn covers(&self, author: usize, block: BlockRef) -> bool {
        block.round <= self.marks[author] || self.get(author, block).is_some()
    }

    pub fn last_block(&self, author: usize) -> Option<&SignedBlock> {
        self.blocks[author].values().next_back()?.first()
    }

    pub fn last_round(&self, author: usize) -> Round {
        let last = self
            .last_block(author)
            .map_or(0, |signed| signed.block.round);
        last.max(self.marks[author])
    }

    pub fn highest_round(&self) -> Round {
        self.stakes
            .keys()
            .next_back()
            .map_or(self.committed, |round| *round)
    }

    /// The stake of the authors in a round above the last commit.
    pub fn stake_in(&self, round: Round) -> u128 {
        self.stakes.get(&round).copied().unwrap_or(0)
    }

    pub fn has_quorum_in(&self, round: Round) -> bool {
        self.stake_in(round) >= self.quorums.quorum
    }

    /// The highest round above the last commit with a quorum of authors, or 0 before any has one.
    pub fn quorum_round(&self) -> Option<Round> {
        let full = self
            .stakes
            .keys()
            .rfind(|round| self.has_quorum_in(**round));
        full.copied().or((self.committed == 0).then_some(0))
    }

    pub fn unordered(&self) -> impl Iterator<Item = &SignedBlock> {
        let lanes = self.blocks.iter().zip(&self.marks);
        lanes.flat_map(|(rounds, mark)| rounds.range(mark + 1..).flat_map(|(_, rivals)| rivals))
    }

    /// The blocks up to the marks that may have been passed over, and not ordered. A quorum has had
    /// every ordered block, but these may be here alone, and a peer that is behind still needs them.
    pub fn passed_over(&self) -> impl Iterator<Item = &SignedBlock> {
        (0..self.quorums.size).flat_map(move |author| {
            let newest_first = self.blocks[author].range(..=self.marks[author]).rev();
            let mut expected = self
                .by(author, self.marks[author])
                .next()
                .map(Block::reference);
            let is_on_its_chain = move |(_, rivals): &(&Round, &Vec<SignedBlock>)| {
                let block = &rivals[0].block;
                let linked = std::mem::replace(&mut expected, block.links[author]);
                rivals.len() == 1 && linked == Some(block.reference())
            };
            newest_first
                .skip_while(is_on_its_chain)
                .flat_map(|(_, rivals)| rivals)
        })
    }

    /// The blocks that no other links to. All the rest can be fetched from their links.
    pub fn tips(&self) -> impl Iterator<Item = &SignedBlock> {
        let all = || self.blocks.iter().flat_map(BTreeMap::values).flatten();
        let links = all().flat_map(|signed| signed.block.all_links());
        let linked = BTreeSet::from_iter(links.map(|(_, link)| link));
        all().filter(move |signed| !linked.contains(&signed.block.reference()))
    }

    /// Rule 1 (build): the links of a new block, to each author's newest that is not ordered.
    pub fn links_for(&self, round: Round) -> Vec<Option<BlockRef>> {
        let link = |(rounds, mark): (&BTreeMap<Round, Vec<SignedBlock>>, &Round)| {
            let (newest, rivals) = rounds.range(..round).next_back()?;
            Some(rivals.first()?.block.reference()).filter(|_| newest > mark)
        };
        self.blocks.iter().zip(&self.marks).map(link).collect()
    }

    /// The blocks of `round`, which is above the last commit, that `block` leads to through parents.
    pub fn ancestors_in<'a>(&'a self, round: Round, block: &'a Block) -> Vec<&'a Block> {
        let mut reached = vec![block];
        for _ in round..block.round {
            let parents = BTreeSet::from_iter(reached.iter().flat_map(|child| child.parents()));
            reached = parents
                .into_iter()
                .filter_map(|(author, parent)| self.get(author, parent))
                .collect();
        }
        reached
    }

    /// Rule 7 (order): the decision that commits `leaders`.
    pub fn order(&self, leaders: &[Block], last: &Decision) -> Decision {
        let mut marks = self.marks.clone();
        let mut ordered = last.ordered.clone();
        let mut batches = Vec::new();
        for leader in leaders {
            for block in self.history(leader, &marks).into_values() {
                // Only an equivocator uses a round or a slot twice.
                if block.round > marks[block.author] && block.slot > ordered[block.author] {
                    ordered[block.author] = block.slot;
                    batches.extend(block.references());
                }
                marks[block.author] = block.round;
            }
        }
        last.followed_by(batches, ordered, marks)
    }

    /// All that `leader` leads to above `marks`, by round, author and id.
    fn history<'a>(
        &'a self,
        leader: &'a Block,
        marks: &[Round],
    ) -> BTreeMap<(Round, usize, BlockRef), &'a Block> {
        let key = |author: usize, block: BlockRef| (block.round, author, block);
        let mut history = BTreeMap::from([(key(leader.author, leader.reference()), leader)]);
        let mut open = vec![leader];
        while let Some(child) = open.pop() {
            for (author, link) in child
                .all_links()
                .filter(|(author, link)| link.round > marks[*author])
            {
                if let Some(block) = self.get(author, link)
                    && history.insert(key(author, link), block).is_none()
                {
                    open.push(block);
                }
            }
        }
        history
    }

    pub fn advance_to(&mut self, last: &Decision) {
        for (mark, new) in self.marks.iter_mut().zip(&last.marks) {
            *mark = *new;
        }
        self.committed = self.marks.iter().copied().max().unwrap_or(0);
        self.stakes = self.stakes.split_off(&(self.committed + 1));
        let old = self.committed.saturating_sub(ROUNDS_KEPT);
        for (rounds, mark) in self.blocks.iter_mut().zip(&self.marks) {
            while let Some(first) = rounds
                .first_entry()
                .filter(|it| *it.key() <= old.min(*mark))
            {
                first.remove();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use quorumbench_crypto::Signature;

    use super::*;
    use crate::protocols::lane_based::dag::mysticeti::block::Contents;

    /// Adds a block of validator 0, which its `slot` tells from its rivals.
    fn add(dag: &mut Dag, round: Round, slot: u64, parent: Option<BlockRef>) -> Option<BlockRef> {
        let block = Block::new(Contents {
            author: 0,
            round,
            slot,
            links: vec![parent],
            batches: Vec::new(),
        });
        let reference = block.reference();
        let signature = Signature(Default::default());
        dag.insert(SignedBlock { block, signature });
        Some(reference)
    }

    fn slots<'a>(blocks: impl Iterator<Item = &'a SignedBlock>) -> BTreeSet<u64> {
        blocks.map(|signed| signed.block.slot).collect()
    }

    #[test]
    fn a_fork_below_the_mark_counts_as_passed_over_and_a_plain_chain_does_not() {
        let mut dag = Dag::new(Quorums::with_stakes(&[1]));
        let first = add(&mut dag, 1, 1, None);
        let third = add(&mut dag, 3, 3, first);
        add(&mut dag, 4, 4, third);
        dag.marks[0] = 4;
        assert_eq!(slots(dag.passed_over()), [].into());
        assert_eq!(slots(dag.tips()), [4].into());

        let fork = add(&mut dag, 2, 12, first);
        add(&mut dag, 5, 15, fork);
        assert_eq!(slots(dag.passed_over()), [1, 12].into());
        assert_eq!(slots(dag.tips()), [4, 15].into());

        add(&mut dag, 4, 14, third);
        assert!(slots(dag.passed_over()).contains(&14));
    }
}
