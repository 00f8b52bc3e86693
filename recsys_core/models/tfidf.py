from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from recsys_core.datasets.interactions import Interactions, pair_sums, unit_rows, with_data
from recsys_core.models.base import Card, Cost, Model, Particulars, Size, strengths
from recsys_core.models.links import sparse_product
from recsys_core.models.settings import Settings, setting, use_values_setting
from recsys_core.models.terms import CONTENT, WORDS, item_terms, query_terms
from recsys_core.training.context import Context

FIELDS = {"all": CONTENT, "words": WORDS, "categories": ("categories",), "tags": ("tags",)}


class TfIdfSettings(Settings):
    fields: Literal["all", "words", "categories", "tags"] = setting(
        "all", "What describes an item; words are titles and texts."
    )
    use_values: bool | None = use_values_setting()


class TfIdf(Model):
    name = "tfidf"
    card = Card(
        family="Content",
        idea="Matches keywords: an item scores by the rare words and labels that it shares with the user's items.",
        formula=r"v_{it} \propto (1 + \ln \text{count}_{it}) \left(1 + \ln \frac{1 + N}{1 + \text{df}_t}\right), "
        r"\quad s(u,i) = \cos\left(\textstyle\sum_{j \in H_u} v_j, v_i\right)",
        paper="Salton and Buckley 1988",
        departures="Korean, Chinese and Japanese are cut into pairs of characters. Words are not stemmed.",
    )
    settings_class = TfIdfSettings
    settings: TfIdfSettings
    needs = "content"
    stored = ("by_item", "by_term", "rarity", "vocabulary")
    by_item: sparse.csr_array
    by_term: sparse.csr_array
    rarity: np.ndarray
    vocabulary: np.ndarray
    """The terms, one to a line, as UTF-8."""

    def learn(self, data: Interactions, context: Context) -> None:
        terms = pd.Series(item_terms(data.items, FIELDS[self.settings.fields])).explode().dropna()
        codes, vocabulary = pd.factorize(terms)
        counts = pair_sums(terms.index.to_numpy(), codes, np.ones(len(codes)), (data.n_items, len(vocabulary)))
        self.vocabulary = np.frombuffer("\n".join(vocabulary).encode(), dtype=np.uint8)
        frequency = np.bincount(counts.indices, minlength=len(vocabulary))
        self.rarity = (1 + np.log((1 + data.n_items) / (1 + frequency))).astype(np.float32)
        self.by_item = self._weighted(counts)
        self.by_term = self.by_item.T.tocsr()

    def _weighted(self, counts: sparse.csr_array) -> sparse.csr_array:
        return unit_rows(with_data(counts, (1 + np.log(counts.data)) * self.rarity[counts.indices]))

    def score(self, users: np.ndarray) -> sparse.csr_array:
        profiles = sparse_product(strengths(self.data, self.settings.use_values)[users], self.by_item)
        return sparse_product(unit_rows(profiles), self.by_term)

    def score_query(self, query: str) -> sparse.csr_array:
        """One row of scores, for a profile that is typed instead of learnt."""
        codes = self._terms.get_indexer(query_terms(query))
        codes = codes[codes >= 0]
        counts = pair_sums(np.zeros_like(codes), codes, np.ones(len(codes)), (1, len(self.rarity)))
        return sparse_product(self._weighted(counts), self.by_term)

    def contributions(self, user: int, item: int) -> np.ndarray:
        row = strengths(self.data, self.settings.use_values)[[user]]
        own = self.by_item[row.indices]
        length = np.linalg.norm(row.data @ own) or 1
        return np.asarray(row.data * (own @ self.by_item[[item]].T).toarray().ravel() / length)

    def particulars(self, user: int, item: int) -> Particulars:
        profile = unit_rows(sparse_product(strengths(self.data, self.settings.use_values)[[user]], self.by_item))
        shared = profile.multiply(self.by_item[[item]]).tocsr()
        return Particulars(
            "Keywords that it shares with the history", "Share of the score", shared.data, self._terms[shared.indices]
        )

    def item_rows(self) -> sparse.csr_array:
        return self.by_item

    @cached_property
    def _terms(self) -> pd.Index:
        return pd.Index(self.vocabulary.tobytes().decode().split("\n"))

    def cost(self, size: Size) -> Cost:
        return Cost(3e-5 * size.items + 9e-10 * size.users * size.items, 3_000 * size.items + 40 * size.pairs)
