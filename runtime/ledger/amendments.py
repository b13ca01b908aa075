"""The changes that a ledger records as made after results were seen."""

from itertools import pairwise

from expc.runtime.ledger.chain import Ledger
from expc.runtime.ledger.differences import differences
from expc.schemas.ledger import Frozen
from expc.schemas.plan import Plan
from expc.schemas.verdict import Amendment


def amendments_of(ledger: Ledger) -> list[Amendment]:
    return [
        Amendment(
            time=new.time,
            reason=new.reason,
            registration=new.registration,
            changes=differences(Plan.model_validate(old.plan), Plan.model_validate(new.plan)),
        )
        for old, new in pairwise(ledger.of_kind(Frozen))
        if new.reason is not None
    ]
