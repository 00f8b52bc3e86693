import io
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

from app import PAGES
from benchmarks.browser import choose, fill, open_page, quiet_home, server, settle, upload
from recsys_core import Workspace
from recsys_core.resources import app_folder
from recsys_core.workspace.studies import find_study, save_study
from tests.browser.steps import check, click_cell, pixel_of, traces, visit
from tests.logs import frame, planted_items, planted_log
from tests.test_jobs import eventually


def test_upload_train_compare_map_and_explain(page, address, write):
    visit(page, address, "data", tab="Add your own")
    upload(page, "Interaction log", write(planted_log(seed=1).to_csv(index=False, sep=";"), "records.csv"))
    expect(page.get_by_text("separated by semicolon")).to_be_visible()
    upload(page, "Item tables", write(planted_items().to_csv(index=False), "items.csv"))
    expect(page.get_by_text("items.csv describes 120 of the log's 120 items")).to_be_visible()
    settle(page)
    page.get_by_role("button", name="Save dataset").click()
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    expect(page.get_by_test_id("stMetricValue").first).to_have_text("240")

    open_page(page, "Models")
    for model in ("ease", "ials"):
        settle(page)
        page.get_by_role("button", name=model, exact=True).click()
    expect(page.get_by_text("Hu, Koren and Volinsky")).to_be_visible()
    page.get_by_role("button", name="Train", exact=True).click()
    settle(page)

    open_page(page, "Compare")
    page.wait_for_function(
        "[...document.querySelectorAll('.js-plotly-plot')].map(chart => chart.data?.length).join() === '4,4'"
    )
    assert set(traces(page, 1)) == {"popularity", "trending", "ease", "ials"}
    choose(page, "Protocol", "Item recall")
    expect(page.get_by_text("Does a typical item of this bucket find its users?")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").last.click()
    assert set(pd.read_csv(io.BytesIO(Path(download.value.path()).read_bytes()))["protocol"]) == {2, 3}

    open_page(page, "Embeddings")
    fill(page, "Find an item", "opera record 17")
    expect(page.get_by_text("Nearest to Opera record 17")).to_be_visible()
    page.get_by_text("t-SNE", exact=True).click()
    expect(page.get_by_text("The items of ials, by t-SNE")).to_be_visible()

    open_page(page, "Explain")
    fill(page, "User id", "Folk-fan2")
    expect(page.get_by_text("because this user had Folk record")).to_be_visible()
    assert "dataset=records" in page.url
    assert "user=Folk-fan2" in page.url


@pytest.mark.parametrize("dataset", ["planted", "demo"])
def test_every_page_and_tab_opens_full_or_empty(dataset, page, address):
    visit(page, address, "embeddings", dataset=dataset, show="Both", colour="Cluster", trust="true")
    for title, _ in PAGES.values():
        open_page(page, title)
        check(page)
        for tab in page.get_by_role("tab").all()[1 : None if dataset == "planted" else 3]:
            tab.click()
            check(page)
    visit(page, address, "self_supervision", dataset=dataset, tab="Compose a recipe")
    expected = "Each run minus lightgcn" if dataset == "planted" else "Train lightgcn and simgcl"
    expect(page.get_by_text(expected)).to_be_visible()


def test_items_and_users_lead_on(page, address, home):
    run = Workspace(home).run("planted/bpr")
    visit(page, address, "explain", dataset="planted", user="Jazz-fan0", lists=["bpr", "ease"])
    third = run.recommend(3, "Jazz-fan0")["item"][2]
    click_cell(page, 0, 2)
    assert not page.get_by_role("button", name="Download as CSV").count()
    expect(page.get_by_text(f"{third.replace('-', ' record ')} is similar to")).to_be_visible()
    page.get_by_role("link", name="On the map").click()
    expect(page.get_by_text(f"Nearest to {third.replace('-', ' record ')}")).to_be_visible()
    expect(page.get_by_text("The items of bpr, by PCA")).to_be_visible()
    visit(page, address, "compare", dataset="planted", view="Overlap")
    click_cell(page, 0, 0, x=30)
    expect(page.get_by_role("heading", name="Explain")).to_be_visible()
    settle(page)
    assert "user=" in page.url
    choose(page, "Dataset", "demo")
    expect(page.get_by_role("textbox", name="User id")).to_have_value("")


def test_a_search_is_started_and_plotted_and_a_query_is_matched(page, address, home):
    Workspace(home).train("planted", "tfidf")
    visit(page, address, "models", dataset="planted")
    page.get_by_role("button", name="rp3beta", exact=True).click()
    settle(page)
    page.get_by_role("button", name="Tune").click()
    page.get_by_role("button", name="Start the search").click()
    eventually(lambda: "rp3beta (tuned)" in [run.label for run in Workspace(home).runs("planted")])
    visit(page, address, "models", dataset="planted", tab="Runs")
    expect(page.get_by_text("The search, and its best so far")).to_be_visible()
    visit(page, address, "explain", dataset="planted", query="opera 17")
    expect(page.get_by_role("region", name="matches")).to_be_visible()


def test_training_survives_a_closed_tab_and_can_be_cancelled(page, address):
    visit(page, address, "models", dataset="planted")
    page.get_by_role("button", name="lightgcn", exact=True).click()
    page.get_by_text("Settings").click()
    fill(page, "steps", "900000")
    settle(page)
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    again = page.context.new_page()
    page.close()
    visit(again, address, "models")
    expect(again.get_by_text("Training loss")).to_be_visible()
    again.get_by_role("button", name="Cancel").click()
    expect(again.get_by_text("steps=900000")).to_have_count(0)


def test_the_form_asks_about_dates_and_explains_a_bad_file(page, address, write):
    visit(page, address, "data", tab="Add your own")
    upload(page, "Interaction log", write(b"PAR1 cut short", "broken.parquet"))
    expect(page.get_by_text("Cannot read broken.parquet")).to_be_visible()
    upload(page, "Interaction log", write("user,item,date\na,x,01/02/2024\na,y,02/03/2024\n"))
    page.get_by_text("Day first: 01/02").click()
    expect(page.get_by_role("button", name="Save dataset")).to_be_visible()


def test_users_text_stays_text(page, address, home, write):
    evil = "![x](//a.invalid/x.png) <a href='http://a.invalid'>**b**</a> www.a.invalid :smile: $x$ a->b ../\""
    workspace = Workspace(home)
    log = planted_log().assign(country=evil).replace({"Jazz-fan0": evil, "Jazz-0": evil})
    items = frame(
        *[(item, f"{evil}{n}", evil) for n, item in enumerate(log["item"].unique())], columns="item title genre"
    )
    workspace.add(evil, log, items=items)
    workspace.baselines(evil)
    workspace.rename_run(workspace.train(evil, "ials").id, evil)
    main = page.get_by_test_id("stMain")

    def check_inert():
        check(page)
        links = main.locator("a").evaluate_all("links => links.map(link => link.href.baseVal ?? link.href)")
        assert all(link.startswith(address) for link in links if link), links
        assert not main.locator("img, .katex").count()

    for path, query in [
        ("compare", {"view": "By user", "group": "country"}),
        ("embeddings", {"colour": "Category", "item": evil}),
        ("self_supervision", {"kind": "Sequence"}),
        ("models", {"tab": "Runs"}),
        ("explain", {"user": evil}),
    ]:
        visit(page, address, path, dataset=evil, **query)
        check_inert()
    assert evil in main.get_by_text("because this user had").inner_text().replace("\u2060", "")
    for title in ("Overview", "Long tail", "Studies", "In practice", "Data"):
        open_page(page, title)
        check_inert()
    page.get_by_role("tab", name="Add your own").click()
    upload(page, "Interaction log", write(log.assign(**{evil: 1}).to_csv(index=False), "![x](x) $x$ www.a.invalid.csv"))
    expect(page.get_by_role("button", name="Save dataset")).to_be_visible()
    check_inert()


def test_five_tabs_and_the_command_line_share_a_workspace(page, address, home, cli, monkeypatch):
    monkeypatch.setenv("TAILSCOPE_HOME", str(home))
    workspace = Workspace(home)
    workspace.add("shared", planted_log(seed=2))
    tabs = [page, *(page.context.new_page() for _ in range(4))]
    for tab, path in zip(
        tabs, ("models?tab=Runs", "compare?view=Leaderboard", "long_tail?", "explain?", "embeddings?"), strict=True
    ):
        tab.goto(f"{address}/{path}&dataset=shared")
    tabs[-1].get_by_role("button", name="Train ials").click()
    cut, gone, _ = (cli("train", "shared", model, "--json")["run"] for model in ("ease", "bpr", "ials"))
    cli("remove-run", gone, "--yes")
    (workspace.run(cut).folder / "ranks.safetensors").write_bytes(b"cut")
    expect(tabs[-1].get_by_text("The items of ials, by PCA")).to_be_visible()
    for tab in tabs:
        check(tab)
    page.reload()
    expect(page.get_by_text("1 run cannot be opened")).to_be_visible()
    page.get_by_role("button", name="Delete").first.click()
    page.get_by_role("button", name="Delete run").click()
    expect(page.get_by_text("missing or damaged")).to_have_count(0)
    assert sorted(run.label for run in workspace.runs("shared")) == ["ials", "popularity", "trending"]


def test_streamlit_run_on_a_first_launch(page, tmp_path):
    command = [
        sys.executable,
        "-m",
        "streamlit",
        "run",
        str(app_folder() / "app.py"),
        "--server.headless",
        "true",
        "--server.port",
    ]
    with server(tmp_path / "home", command, cwd=tmp_path) as (address, process):
        visit(page, address, "compare")
        expect(page.get_by_test_id("stSidebar").get_by_text("Dataset")).to_be_visible()
        expect(page.get_by_text("ease has the highest NDCG")).to_be_visible()
        running = psutil.Process(process.pid)
        assert {link.laddr.ip for link in running.net_connections()} == {"127.0.0.1"}
        if hasattr(running, "memory_maps"):
            assert not [part.path for part in running.memory_maps() if "libtorch" in part.path]
        workers = running.children()
        assert workers
        process.kill()
        eventually(lambda: not any(worker.is_running() and worker.status() != "zombie" for worker in workers))


def test_the_built_wheel_serves_its_pages(page, tmp_path, monkeypatch):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, app_folder()]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name.split("/")[0] for name in wheel.namelist() if ".dist-info" not in name} == {"recsys_core"}
        wheel.extractall(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    where = [sys.executable, "-c", "from recsys_core.resources import app_folder; print(app_folder())"]
    assert subprocess.check_output(where, cwd=tmp_path, text=True).startswith(str(tmp_path))
    with server(quiet_home(tmp_path / "home"), cwd=tmp_path) as (address, _):
        visit(page, address, "explain", question="Why not?", user="1", item="1")
        expect(page.get_by_text("Toy Story (1995) is")).to_be_visible()
        visit(page, address, "data")
        expect(page.get_by_text("The long tail: users of each item")).to_be_visible()
        visit(page, address, "data", tab="Public datasets")
        expect(page.get_by_text("MovieLens 100K")).to_be_visible()


def test_a_study_is_built_run_and_drawn(page, address):
    visit(page, address, "studies", dataset="planted", tab="Build your own")
    choose(page, "Models", "user-knn")
    page.keyboard.press("Escape")
    settle(page)
    choose(page, "Setting to vary", "neighbours")
    settle(page)
    fill(page, "Its values", "5, 50")
    settle(page)
    page.get_by_role("button", name="Save the study").click()
    page.get_by_role("button", name="Train 2 runs").click()
    page.wait_for_function("document.querySelector('.js-plotly-plot')?.data?.[0].y.length === 2")
    assert traces(page) == ["user-knn"]


def test_lists_are_imported_from_the_page(page, address, home, write):
    lists = Workspace(home).run("planted/ease").recommend(10)[["user", "item", "rank"]]
    visit(page, address, "models", dataset="planted", tab="Import or load")
    upload(page, "Lists", write(lists.to_csv(index=False), "lists.csv"))
    settle(page, 800)
    page.get_by_role("button", name="Import", exact=True).click()
    page.get_by_role("link", name="Compare it").click()
    expect(page.get_by_text("production is at a disadvantage")).to_be_visible()
    expect(page.get_by_text("can score again: production").first).to_be_visible()


def test_a_lasso_is_described_and_shows_in_both_maps(page, address, home):
    dataset = Workspace(home).dataset("planted")
    visit(page, address, "embeddings", dataset="planted", run="lightgcn", beside="ease", mouse="Lassos")
    expect(page.get_by_text("The items of ease, by PCA")).to_be_visible()
    settle(page)
    x, y = pixel_of(page, dataset.index("item", "Jazz-3"))
    page.mouse.move(x - 12, y - 12)
    page.mouse.down()
    for corner in ((x + 12, y - 12), (x + 12, y + 12), (x - 12, y + 12), (x - 12, y - 12)):
        page.mouse.move(*corner, steps=4)
    page.mouse.up()
    expect(page.get_by_text("This region holds")).to_be_visible()
    settle(page)
    chosen = (
        page.locator(".js-plotly-plot")
        .nth(1)
        .evaluate("({_fullData: [dots]}) => dots.selectedpoints.map(n => dots.customdata[n])")
    )
    assert dataset.index("item", "Jazz-3") in chosen
    assert len(chosen) < 70


def test_a_click_on_the_map_leads_to_an_explanation_and_on_to_a_what_if(page, address, home):
    run = Workspace(home).run("planted/ials")
    visit(page, address, "embeddings", dataset="planted", run="ials", user="Jazz-fan0")
    settle(page, 1000)
    followed = page.get_by_text("Nearest to Opera record")
    # On a busy machine the chart can miss a click.
    for _ in range(5):
        x, y = pixel_of(page, run.dataset.index("item", "Opera-5"))
        page.mouse.move(x - 30, y - 30)
        page.mouse.move(x, y, steps=3)
        expect(page.locator(".hovertext")).to_be_visible()
        page.mouse.click(x, y, delay=100)
        settle(page, 1500)
        if followed.is_visible():
            break
    expect(followed).to_be_visible()
    page.get_by_role("link", name="Why, or why not").click()
    expect(page.get_by_text("short of place 10")).to_be_visible()
    page.get_by_role("tab", name="What if?").click()
    settle(page)
    last = run.recommend(10, "Jazz-fan0")["item"][9]
    choose(page, "What would it take to drop", last.replace("-", " record ") + " ·")
    expect(page.get_by_text("checked by scoring again")).to_be_visible()
    page.get_by_role("button", name="Try it above").click()
    expect(page.get_by_text("of the top 10 left it")).to_be_visible()
    page.get_by_role("tab", name="Can I trust this?").click()
    expect(page.get_by_text("The deletion test of ials", exact=True)).to_be_visible()


def test_a_study_of_recipes_fills_its_heat_map(page, address, home):
    study = find_study("graph-losses").model_copy(update={"title": "Quick", "base": {"steps": 5}})
    save_study(Workspace(home), study)
    visit(page, address, "self_supervision", dataset="planted", tab="What it gains", study="Quick")
    page.get_by_role("button", name="Train 4 runs").click()
    expect(page.get_by_role("button", name="Add a seed")).to_be_visible()
    settle(page)
    cells = page.locator(".js-plotly-plot").evaluate("chart => chart.data[0].text")
    assert (len(cells), "…" in str(cells)) == (4, False)


def test_a_budget_is_spent_and_saved_as_a_run(page, address, home):
    workspace = Workspace(home)
    workspace.rename_run(workspace.train("planted", "protocf", base_steps=9, steps=9, width=8).id, "protocf")
    visit(page, address, "long_tail", dataset="planted", tab="The trade-off")
    page.get_by_role("button", name="Save it as a run").click()
    eventually(lambda: any(run.info.parent for run in workspace.runs("planted")))
    visit(page, address, "long_tail", dataset="planted", tab="One tail item")
    expect(page.get_by_text("The groups that it attends to most")).to_be_visible()
