//! Takes in what a thread has done by itself, whenever it is about to synchronize.

use std::ops::Range;

use super::races::Deed;
use super::run::{Fault, Run};
use crate::data::{Action, FailureKind, Site, Step};
use crate::state::Execution;
use crate::state::arena::Purpose;
use crate::state::native::{self, Kind};
use crate::state::survey::Survey;

impl Run {
    /// Begins to watch what the set-up has made.
    pub(super) fn watch(&mut self, x: &Execution) {
        self.watch_new_blocks(x);
        self.copies.compare(&x.arena, |_| false);
        native::on(|watch| watch.close());
    }

    /// Returns the boxes among them.
    fn watch_new_blocks(&mut self, x: &Execution) -> Vec<usize> {
        let (blocks, raw) = (&x.arena.blocks, &x.arena.raw);
        let known = std::mem::replace(&mut self.watched, (blocks.len(), raw.len()));
        for block in blocks[known.0..].iter().filter(|_| self.sample.is_some()) {
            if let Purpose::State | Purpose::Shared = block.purpose {
                native::on(|watch| watch.add(Kind::Shared, block.start, block.size));
            }
        }
        for &index in &raw[known.1..] {
            native::on(|watch| watch.add(Kind::Boxed, blocks[index].start, blocks[index].size));
        }
        raw[known.1..].to_vec()
    }

    pub(super) fn audit(&mut self, x: &mut Execution) -> Result<(), Fault> {
        // Whoever makes a raw pointer may have used it by now.
        let mut boxes = self.watch_new_blocks(x);
        boxes.retain(|&index| x.arena.blocks[index].freed_by.is_none());
        let is_watching = self.sample.is_some() || !x.arena.raw.is_empty();
        if is_watching {
            let uses = native::on(|watch| {
                watch.open_shared();
                let uses = watch.take_uses().into_iter();
                Vec::from_iter(uses.map(|one| (one, watch.regions[one.region])))
            });
            let (of_boxes, rest): (Vec<_>, Vec<_>) =
                (uses.into_iter().flatten()).partition(|(_, region)| region.kind == Kind::Boxed);
            boxes.extend(
                of_boxes
                    .iter()
                    .flat_map(|(_, region)| x.arena.find(region.start)),
            );
            if let Some(sample) = &mut self.sample {
                let epoch = self.graph.tick(x.current);
                sample.unseen(x, &rest, (epoch, &self.graph.views[x.current].clock));
            }
        }
        let is_closed =
            |start| is_watching && native::on(|watch| watch.is_closed(start)) == Some(true);
        let changes = self.copies.compare(&x.arena, is_closed);
        if is_watching {
            native::on(|watch| watch.close());
        }
        boxes
            .into_iter()
            .try_for_each(|index| self.use_box(x, index))?;
        (changes.into_iter()).try_for_each(|bytes| self.unseen(x, bytes, Deed::UnseenWrite))
    }

    fn use_box(&mut self, x: &mut Execution, index: usize) -> Result<(), Fault> {
        let block = x.arena.blocks[index];
        if block.freed_by.is_some() && !x.survey.grew {
            x.record(Step::at(Action::Note("use"), Site::Unknown, block.start));
            let (who, what) = (x.who(), x.describe(block.start));
            let message = format!(
                "{who} uses {what} through a raw pointer after it was freed; it was allocated at {}",
                block.site
            );
            return Err((FailureKind::BadAccess, message));
        }
        self.unseen(x, block.start..block.start + block.size, Deed::RawUse)
    }

    fn unseen(&mut self, x: &mut Execution, bytes: Range<usize>, deed: Deed) -> Result<(), Fault> {
        for (address, len) in Survey::split(bytes.start, bytes.len()) {
            x.survey(address, len, deed == Deed::UnseenWrite, false);
            for piece in x.survey.pieces(address, len) {
                self.plain(x, piece.location, deed, Site::Unknown)?;
            }
        }
        Ok(())
    }
}
