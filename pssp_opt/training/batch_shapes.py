"""Padding the batches of an epoch to a few shapes, so that each CUDA graph serves many steps."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

MAX_PADDING_FRACTION = 0.15
"""The limit on the positions that merging adds, as a fraction of the unmerged total."""


class BatchShape(NamedTuple):
    """The first two dimensions of a padded batch."""

    chain_count: int
    length: int

    @property
    def size(self) -> int:
        return self.chain_count * self.length


def merge_shapes(shapes: Iterable[BatchShape]) -> dict[BatchShape, BatchShape]:
    """Map each batch shape to a shape that contains it, with few distinct results.

    Groups of adjacent lengths are merged greedily, cheapest first, while the added positions stay
    below `MAX_PADDING_FRACTION`.
    """
    batch_counts = Counter(shapes)

    def compute_size(group: Sequence[BatchShape]) -> int:
        return _get_bounding_shape(group).size * sum(batch_counts[shape] for shape in group)

    groups = [[shape] for shape in sorted(batch_counts, key=lambda shape: shape.length)]
    padding_budget = MAX_PADDING_FRACTION * sum(map(compute_size, groups))
    while len(groups) > 1:
        padding_size, index = min(
            (compute_size(first + second) - compute_size(first) - compute_size(second), index)
            for index, (first, second) in enumerate(itertools.pairwise(groups))
        )
        if padding_size >= padding_budget:
            break
        padding_budget -= padding_size
        groups[index] += groups.pop(index + 1)
    return {shape: _get_bounding_shape(group) for group in groups for shape in group}


def _get_bounding_shape(shapes: Sequence[BatchShape]) -> BatchShape:
    return BatchShape(*map(max, zip(*shapes, strict=True)))
