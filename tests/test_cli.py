import io
import subprocess
import sys

import pandas as pd
import pytest

from tests.logs import planted_items, planted_log


@pytest.fixture
def files(write):
    return write(planted_log().to_csv(index=False)), write(planted_items().to_parquet(), "items.parquet")


def test_the_whole_walk(cli, files, tmp_path):
    added = cli("add", "shop", files[0], "--items", files[1], "--split", "last", "--json")
    assert (added["users"], added["items"], added["interactions"]) == (240, 120, len(planted_log()))
    trained = cli("train", "shop", "ease", "--set", "l2=50", "--seed", 3, "--json")
    run = trained["run"]
    assert (trained["settings"]["l2"], trained["seconds"] > 0) == (50, True)

    cli("export", "shop", tmp_path / "split")
    test = pd.read_csv(tmp_path / "split" / "test.csv")
    lists = pd.read_csv(io.StringIO(cli("recommend", run, "-k", 10)))
    assert (list(test.columns[:2]), list(lists.columns)) == (["user", "item"], ["user", "item", "rank", "score"])
    result = cli("evaluate", run, "-k", 10, "--json")
    assert result["recall"] == pytest.approx(len(lists.merge(test)) / 240)
    assert sum(bucket["hits"] for bucket in result["buckets"]) == len(lists.merge(test))
    assert f"{result['ndcg']:.4f}" in cli("evaluate", "shop/ease (l2=50, seed 3)", "-k", 10)
    assert result["baselines"][0]["verdict"] == "better"

    first = lists.iloc[0]
    why = cli("explain", run, first["user"], first["item"], "--json")
    assert (why["kind"], why["score"]) == ("exact", pytest.approx(first["score"]))
    assert sum(part["value"] for part in why["contributions"]) == pytest.approx(first["score"], rel=1e-4)
    assert "because this user had" in cli("explain", run, first["user"], first["item"])

    cli("recommend", run, "--user", first["user"], "--out", tmp_path / "one.csv")
    assert len(pd.read_csv(tmp_path / "one.csv")) == 20
    imported = cli("import", "shop", tmp_path / "one.csv", "--name", "live", "--json")["run"]
    cli("save-run", run, tmp_path / "run.zip")
    assert "Add --yes" in cli("remove-run", run, status=2)
    cli("remove-run", run, "--yes")
    assert [row["label"] for row in cli("runs", "shop", "--json")["runs"]] == ["popularity", "trending", "live"]
    assert cli("load-run", tmp_path / "run.zip", "--json")["run"] == run
    assert imported in cli("runs")

    assert "deletes shop with its 4 runs" in cli("remove-dataset", "shop", status=2)
    cli("remove-dataset", "shop", "--yes")
    assert [row["name"] for row in cli("datasets", "--json")["datasets"]] == ["demo"]


def test_rule_flags_reach_the_ledger(cli, write):
    log = write("user,item,event\na,x,view\na,y,buy\nb,POST,buy\nb,z,ad\n")
    report = cli("add", "shop", log, "--event-weight", "ad=0", "--event-weight", "buy=4", "--exclude", "POST")
    assert "The event type ad has weight 0" in report
    assert "user b, item POST" in report
    assert cli("add", "next", log, "--like", "shop", "--json")["interactions"] == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("add new missing.csv", "Cannot read missing.csv: No such file"),
        ("add new .", "Is a directory"),
        ("add new LOG --split sideways", "split cannot be 'sideways'"),
        ("add new LOG --encoding klingon", "no text encoding"),
        ("add planted LOG", "already a dataset"),
        ("train nowhere ease", "no dataset called 'nowhere'"),
        ("train planted magic", "no model called 'magic'"),
        ("train planted ease --set l2", "KEY=VALUE"),
        ("train planted ease --set seed=1", "This model has: l2"),
        ("train planted ease --set l2=-1", "l2 cannot be '-1'"),
        ("train planted ease --set l2=nan", "l2 cannot be 'nan'"),
        ("train planted ease --seed -1", "seed must be"),
        ("train planted buy-again", "repeat mode"),
        ("evaluate nothing", "There is no run"),
        ("evaluate planted/popularity -k 0", "K must be"),
        ("recommend planted/popularity --user nobody", "no user with the id"),
        ("recommend planted/popularity --out no/such/folder.csv", "Cannot write"),
        ("explain planted/popularity Jazz-fan0 nothing", "no item with the id"),
        ("export planted LOG", "Cannot make the folder"),
        ("load-run LOG", "Cannot read the run archive"),
    ],
)
def test_bad_input_gets_one_plain_message(arguments, cause, cli, files, planted, workspace):
    workspace.train(planted, "popularity")
    message = cli(*[files[0] if word == "LOG" else word for word in arguments.split()], status=2).splitlines()[-1]
    assert message.startswith("Error: ")
    assert cause in message


def test_help_imports_nothing_heavy():
    code = "import sys, recsys_core.cli; print({'numpy', 'pydantic', 'pandas', 'streamlit'} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip()
        == "set()"
    )
