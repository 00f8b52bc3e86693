"""The account of every row read."""

from pydantic import BaseModel

EXAMPLES = 3


class Drop(BaseModel):
    reason: str
    rows: int
    users: int = 0
    """Users who had no row left after this step."""
    items: int = 0
    examples: list[str] = []


class Ledger(BaseModel):
    rows: int = 0
    """Rows read. In a file of lists, each item on a line is a row."""
    users: int = 0
    items: int = 0
    drops: list[Drop] = []
    notes: list[str] = []

    @property
    def kept(self) -> int:
        return self.rows - sum(drop.rows for drop in self.drops)
