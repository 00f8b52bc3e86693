"""Another system's lists as a run."""

import numpy as np
import pandas as pd
import pytest

from recsys_core import Comparison, TailscopeError
from tests.logs import frame


@pytest.fixture
def shop(add):
    train = frame(("a", "x"), ("b", "y"), ("c", "z"), ("c", "w"))
    return add(train, test=frame(("a", "y"), ("b", "z"), ("c", "new")))


@pytest.mark.parametrize("form", ["rank", "score", "headerless rank", "headerless score", "rank from 0"])
def test_our_own_lists_score_the_same_when_imported(form, planted, workspace, write):
    ours = workspace.train(planted, "ease")
    lists = ours.recommend(20).sample(frac=1, random_state=0)
    lists["rank"] -= form == "rank from 0"
    text = lists[["user", "item", "rank" if "rank" in form else "score"]].to_csv(
        index=False, header="headerless" not in form
    )
    theirs = workspace.import_run(planted, write(text), "production")
    assert theirs.evaluate()["buckets"] == ours.evaluate()["buckets"]
    assert (theirs.info.length, len(theirs.info.notes)) == (20, "headerless" in form)
    assert "fewer than K" in theirs.evaluate(21)["warnings"][-1]


def test_lists_are_cleaned_and_everything_is_counted(shop, workspace):
    rows = [("a", "x", 1), ("a", "ghost", 2), ("a", "y", 3), ("a", "y", 4), ("c", "new", 1), ("stranger", "x", 1)]
    run = workspace.import_run(shop, frame(*rows, columns="user item rank"), "live")
    assert run.recommend()[["user", "item", "rank"]].to_numpy().tolist() == [["a", "y", 2], ["c", "new", 1]]
    result = run.evaluate(1)
    assert (result["users"], result["recall"], result["buckets"][-1]["recall"]) == (3, pytest.approx(1 / 3), 1)
    assert run.info.notes == [
        "the lists data frame: 1 unknown user id, such as stranger.",
        "the lists data frame: 1 unknown item id, such as ghost.",
        "Known items taken out of the lists: 1.",
        "Repeats within a list taken out: 1.",
        "Test users without a list, who score 0: 1.",
    ]
    comparison = Comparison([*workspace.baselines(shop), run])
    assert list(comparison.by_popularity(protocol=3).samples) == ["popularity"]
    with pytest.raises(TailscopeError, match="lists alone"):
        run.explain("a", "y")


@pytest.mark.parametrize(
    "vectors",
    [
        "item,d0,d1\nx,3,0\ny,1,1\n",
        "x 3 0\ny 1 1\n",
        '{"item": "x", "vector": [3, 0]}\n{"item": "y", "vector": [1, 1]}\n',
        pd.DataFrame({"id": ["x", "y"], "v": [np.array([3.0, 0]), np.ones(2)]}),
    ],
    ids=["columns", "no header", "json", "arrays"],
)
def test_vectors_bring_maps_and_similar_items(vectors, shop, workspace, write):
    source = write(vectors, "vectors.txt") if isinstance(vectors, str) else vectors
    run = workspace.import_run(shop, frame(("a", "y", 0.5), columns="user item score"), "live", item_vectors=source)
    explanation = run.explain("a", "y")
    assert (explanation.kind, explanation.score, explanation.contributions[0].value) == (
        "similarity",
        0.5,
        pytest.approx(0.7071, abs=1e-4),
    )
    assert len(run.map().items) == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("user,item\na,y\n", "needs a column called rank or score"),
        ("user,item,rank\na,y,first\n", "'first' is not a number"),
        ("user,item,rank\n0,y,1\n", "No user id"),
    ],
)
def test_bad_lists_are_refused(content, cause, shop, workspace, write):
    with pytest.raises(TailscopeError, match=cause):
        workspace.import_run(shop, write(content), "live")
    assert workspace.runs() == []


@pytest.mark.parametrize(
    "content",
    [
        "a,z,0\na,y,80\na,w,40\n",
        "user,item,rating,est\na,z,5,1\na,y,1,3\na,w,2,2\n",
        "user_id,model,recommended_item_id,score\na,m,z,-inf\na,m,y,3\na,m,w,2\n",
        "a y w z\nb z y w\nc w z y\n",
    ],
    ids=["whole scores", "an estimate beside the truth", "longer names", "lists of one length"],
)
def test_the_order_is_read_rightly(content, shop, workspace, write):
    assert workspace.import_run(shop, write(content), "live").recommend(user="a")["item"].tolist() == ["y", "w", "z"]
