import io
import json
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recsys_core import Buckets, Comparison, Model, Settings, TailscopeError, VectorModel, Workspace, setting
from recsys_core.workspace.exporting import pack_run, spreadsheet_csv
from recsys_core.workspace.removal import run_loss
from recsys_core.workspace.studies import saved_studies
from tests.logs import planted_items, planted_log

STORED = Path(__file__).parent / "stored"


def test_a_name_is_never_a_path(workspace, tmp_path):
    for name in ("../../escape", "a/b", "C:\\x", "한글 *?"):
        assert workspace.add(name, planted_log(8)).name == workspace.dataset(name).name == name
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    for name in ("a/b", "demo"):
        with pytest.raises(TailscopeError, match="already a dataset"):
            workspace.add(name, planted_log(9))
    assert workspace.dataset("a/b").info.users == 8


def test_a_stored_dataset_reads_back_whole(planted, workspace):
    stored = Workspace(workspace.home).dataset("planted")
    assert stored.info == planted.info
    pd.testing.assert_frame_equal(pd.DataFrame(stored.events), pd.DataFrame(planted.events))
    assert stored.titles.tolist() == planted.titles.tolist()
    assert stored.categories[1] == ["Folk", "Jazz", "Metal", "Opera"]


def test_a_runs_id_follows_from_what_made_it(planted, workspace):
    run = workspace.train(planted, "ials", width=8)
    assert workspace.train(planted, "IALS", width="8", epochs=10).info == run.info
    others = [workspace.train(planted, "ials", width=9), workspace.train(planted, "ials", seed=1, width=8)]
    assert [other.label for other in others] == ["ials (width=9)", "ials (width=8, seed 1)"]
    assert len({one.id for one in [run, *others]}) == len({one.info.colour for one in [run, *others]}) == 3
    assert workspace.run(run.id[:6]).id == workspace.run("planted/ials (width=8)").id == run.id


def test_rename_and_remove(planted, workspace):
    run, other = workspace.train(planted, "ease"), workspace.train(planted, "item-knn")
    assert workspace.rename_run(run.id, "champion").label == workspace.run(run.id).label == "champion"
    with pytest.raises(TailscopeError, match="already called champion"):
        workspace.rename_run(other.id, "champion")
    workspace.remove_run(run.id)
    assert [left.id for left in workspace.runs(planted)] == [other.id]
    workspace.remove_dataset("planted")
    assert (workspace.dataset_names(), workspace.runs()) == (["demo"], [])


def test_an_interrupted_run_leaves_nothing(planted, workspace):
    def interrupt(update):
        if update.message == "Ranking":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        workspace.train(planted, "ials", progress=interrupt)
    assert workspace.runs() == []
    assert not list((workspace.home / "staging").iterdir())


def test_two_writers_make_one_run(planted, workspace):
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda _: Workspace(workspace.home).train("planted", "bpr"), range(2)))
    assert [run.id for run in workspace.runs()] * 2 == [run.id for run in runs]


def test_a_damaged_or_newer_run_harms_no_other(planted, workspace):
    whole, cut, newer = (workspace.train(planted, name) for name in ("popularity", "ease", "item-knn"))
    (cut.folder / "ranks.safetensors").write_bytes(b"cut")
    path = newer.folder / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 999}))
    with pytest.raises(TailscopeError, match="missing or damaged"):
        cut.evaluate()
    with pytest.raises(TailscopeError, match="newer Tailscope"):
        workspace.run(newer.id)
    assert whole.evaluate()["recall"] > 0
    runs, problems = workspace.runs_and_problems("planted")
    assert ([run.id for run in runs], set(problems)) == ([whole.id], {cut.id, newer.id})
    for id in problems:
        assert "cannot be opened" in run_loss(workspace, id)
        workspace.remove_run(id)
    assert workspace.runs_and_problems("planted")[1] == {}


def test_runs_are_compared_like_with_like(planted, workspace):
    with pytest.raises(TailscopeError, match="with and without a refit"):
        Comparison([workspace.train(planted, "ease"), workspace.train(planted, "ease", refit=False)])


def test_a_saved_run_loads_where_the_same_data_is(trained, workspace):
    run, archive = trained.run("planted/ials"), io.BytesIO()
    pack_run(run.folder, archive)
    with zipfile.ZipFile(archive, "a") as extra:
        extra.writestr("../../outside.txt", "x")
    with pytest.raises(TailscopeError, match="none here has the same content"):
        workspace.load_run(archive)
    workspace.add("mine", planted_log(), items=planted_items())
    loaded = workspace.load_run(archive)
    assert (loaded.info.dataset, loaded.evaluate()["ndcg"]) == ("mine", run.evaluate()["ndcg"])
    assert loaded.explain("Jazz-fan0", "Folk-1") == run.explain("Jazz-fan0", "Folk-1")
    assert not list(workspace.home.parent.rglob("outside.txt"))


@pytest.mark.parametrize("archive", sorted(STORED.glob("format-*.zip")), ids=lambda path: path.stem)
def test_every_stored_format_opens_whole(archive, tmp_path):
    """Each archive is a workspace as a release wrote it, with the results that it gave. Never regenerate one."""
    shutil.unpack_archive(archive, tmp_path)
    workspace, expected = Workspace(tmp_path), json.loads((tmp_path / "expected.json").read_text())
    runs = workspace.runs()
    assert {run.id for run in runs} == set(expected)
    assert [study.title for study in saved_studies(workspace)] == ["Mine"]
    for run in runs:
        assert run.evaluate(5)["ndcg"] == pytest.approx(expected[run.id]["ndcg"])
        first = run.recommend(1).iloc[0]
        assert [first["user"], first["item"], run.dataset.titles[0]] == expected[run.id]["first"]
        assert run.explain(first["user"], first["item"]).score == pytest.approx(first["score"], rel=1e-4)
        if run.can_score:
            assert run.within_ranks(Buckets.at([3])).any()


def test_downloads_keep_text_from_becoming_a_formula():
    table = pd.DataFrame({"=title": ["=1+1", " @x", "-2", "007", None], "value": [-1.5, 0, 1, 2, 3]})
    assert spreadsheet_csv(table).decode("utf-8-sig").splitlines() == [
        "'=title,value",
        "'=1+1,-1.5",
        "' @x,0.0",
        "'-2,1.0",
        "007,2.0",
        ",3.0",
    ]


class SvdSettings(Settings):
    rank: int = setting(4, "Number of factors.", (1, 50))


class Svd(VectorModel):
    name = "my-svd"
    settings_class = SvdSettings

    def learn(self, data, context):
        self.item_vectors = np.linalg.svd(data.matrix.toarray())[2][: self.settings.rank].T.astype(float)
        self.user_vectors = data.matrix @ self.item_vectors


def test_your_own_class_is_trained_and_compared_like_ours(planted, workspace):
    run = workspace.train(planted, Svd(rank=5))
    comparison = Comparison([*workspace.baselines(planted), workspace.run("planted/my-svd (rank=5)")])
    assert comparison.leaderboard().loc[0, ["run", "verdict"]].tolist() == [run.label, "better"]
    assert run.label in comparison.by_popularity(protocol=3).samples
    assert len(run.map().items) == 120
    assert run.explain(*run.recommend(1).iloc[0, :2]).kind == "similarity"


def test_an_edited_class_is_not_mistaken_for_its_old_run(planted, workspace):
    class Mine(Model):
        sign = 1

        def learn(self, data, context):
            pass

        def score(self, users):
            return self.sign * self.data.popularity

    first = workspace.train(planted, Mine())
    Mine.sign = -1
    second = workspace.train(planted, Mine())
    assert (first.label, second.label) == ("Mine", "Mine #2")
    assert first.evaluate()["recall"] > second.evaluate()["recall"]


def test_stored_exposure_serves_the_default_view_alone(planted, workspace):
    run = workspace.train(planted, "item-knn")
    before = [run.evaluate(k) for k in (20, 5)]
    run.store_exposure()
    assert [run.evaluate(k) for k in (20, 5)] == before
    assert [run.exposure(k).places.sum() / len(planted.test.evaluated_users) for k in (20, 5)] == [20, 5]


@pytest.mark.parametrize("rows", [[], [200, 3], list(range(0, 240, 2))])
def test_any_rows_of_the_lists_can_be_read(trained, rows):
    run, rows = trained.run("planted/ease"), np.array(rows, dtype=int)
    np.testing.assert_array_equal(run.read_lists("items", rows, 7), run.read_lists("items")[rows, :7])
    np.testing.assert_array_equal(run.read_lists("own", rows), run.read_lists("own")[rows])
