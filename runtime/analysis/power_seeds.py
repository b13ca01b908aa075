"""Searches for the fewest seeds that reach an assurance."""

from collections.abc import Callable

from expc.schemas.power import SeedsNeeded

MOST_SEEDS = 1000
_CLOSE_ENOUGH = 40  # past this many seeds, simulation cannot tell a count from the next


def seeds_needed(reached: Callable[[int, int], bool], fewest: int, most: int) -> SeedsNeeded:
    """`reached(seeds, case)`: case 0 has the estimated spreads, 1 and 2 their intervals' ends."""
    found = [_search(reached, case, fewest, most) for case in range(3)]
    ordered = sorted(found, key=lambda seeds: seeds or most + 1)
    return SeedsNeeded(seeds=found[0], seeds_range=(ordered[0], ordered[-1]), most_tried=most)


def _search(reached: Callable[[int, int], bool], case: int, fewest: int, most: int) -> int | None:
    """Doubles, then halves the gap."""
    too_few, enough = fewest - 1, fewest
    while not reached(enough, case):
        if enough >= most:
            return None
        too_few, enough = enough, min(2 * enough, most)
    while enough - too_few > max(1, enough // _CLOSE_ENOUGH):
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if reached(middle, case) else (middle, enough)
    return enough
